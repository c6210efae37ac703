// Whatever comes from a file or from the server is set as text, never as markup.

const $ = (id) => document.getElementById(id);
const photos = {};
let lastMorph;

async function ask(path, fields) {
  const body = fields && new FormData();
  for (const [name, value] of Object.entries(fields ?? {})) if (value !== undefined) body.append(name, value);
  const headers = $("key").value ? { Authorization: `Bearer ${$("key").value.trim()}` } : {};
  const response = await fetch(path, { method: fields ? "POST" : "GET", body, headers }).catch(() => {
    throw new Error("The service cannot be reached.");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.detail ?? `The service answered ${response.status}.`, { cause: response.status });
}

function tell(status, text, isError = false) {
  status.textContent = text;
  status.classList.toggle("error", isError);
}

function show(image, blob) {
  URL.revokeObjectURL(image.src);
  image.hidden = !blob;
  if (blob) image.src = URL.createObjectURL(blob);
}

// One request at a time. Changes made meanwhile lead to one more, so a moving slider never floods the queue.
function oneAtATime(section, status, work, clear) {
  let stale;
  return async () => {
    stale = true;
    if (section.ariaBusy === "true") return;
    section.ariaBusy = "true";
    while (stale) {
      stale = false;
      try {
        await work();
        tell(status, "");
      } catch (error) {
        clear();
        tell(status, error.message, true);
      }
    }
    section.ariaBusy = "false";
  };
}

function showMorph(blob, headers) {
  lastMorph = blob;
  show($("morph"), blob);
  $("save").href = $("morph").src;
  $("save").hidden = $("pass-on").disabled = !blob;
  for (const parent of "ab") {
    $(`distance-${parent}`).value = blob ? Number(headers.get(`X-Distance-${parent}`)).toFixed(2) : "–";
  }
}

const morph = oneAtATime($("morphing"), $("morph-status"), async () => {
  if (!photos.a || !photos.b) return;
  const method = $("method").value;
  if (["latent", "mipgan"].includes(method)) tell($("morph-status"), "Working. On a CPU, this method takes minutes.");
  const response = await ask("v1/morph", { a: photos.a, b: photos.b, method, alpha: $("alpha").value, distances: true });
  showMorph(await response.blob(), response.headers);
}, showMorph);

const score = oneAtATime($("scoring"), $("score-status"), async () => {
  if (!photos.image) return;
  const { image, probe } = photos;
  const verdict = await (await ask("v1/score", { image, probe })).json();
  $("verdict").hidden = false;
  $("verdict").classList.toggle("morph", verdict.is_morph);
  $("finding").textContent = verdict.is_morph ? "Likely a morph" : "No morph detected";
  $("score-bar").style.width = `${100 * verdict.score}%`;
  $("threshold-mark").style.left = `${100 * verdict.threshold}%`;
  $("figures").textContent = `Score ${verdict.score.toFixed(3)}, threshold ${verdict.threshold.toFixed(3)}`;
  $("model").textContent = `${verdict.model}, ${probe ? "against the probe" : "from the photo alone"}`;
}, () => ($("verdict").hidden = true));

function setPhoto(name, file) {
  const [image, caption] = ["img", "span"].map((tag) => $(name).parentElement.querySelector(tag));
  photos[name] = file;
  caption.dataset.hint ??= caption.textContent;
  caption.textContent = file?.name ?? caption.dataset.hint;
  image.onerror = () => (image.hidden = true); // the server reads formats that a browser cannot show
  show(image, file);
  $("drop-probe").disabled = !photos.probe;
  (["a", "b"].includes(name) ? morph : score)();
}

async function start() {
  try {
    const offer = await (await ask("v1/info")).json();
    $("method").replaceChildren(...offer.methods.map((method) => new Option(method)));
    $("morphing").hidden = !offer.methods.length;
    $("distance-note").textContent = `Distances are by ${offer.recogniser}: lower is more alike.`;
    $("detectors").textContent =
      `Single-image detector: ${offer.single_image ?? "none"}. Differential: ${offer.differential ?? "none"}.`;
    $("login").hidden = true;
    document.querySelector("main").hidden = false;
    tell($("service-status"), "");
  } catch (error) {
    const locked = error.cause === 401;
    $("login").hidden = !locked;
    tell($("service-status"), !locked ? error.message : $("key").value ? "That key is wrong." : "", true);
  }
}

for (const name of ["a", "b", "image", "probe"]) {
  $(name).onchange = ({ target }) => {
    if (target.files.length) setPhoto(name, target.files[0]);
    target.value = ""; // so that the same file can be chosen again
  };
}
$("alpha").oninput = () => {
  $("alpha-value").value = Number($("alpha").value).toFixed(2);
  morph();
};
$("method").onchange = morph;
$("pass-on").onclick = () => setPhoto("image", new File([lastMorph], "morph.png"));
$("drop-probe").onclick = () => setPhoto("probe", undefined);
$("login").onsubmit = (event) => {
  event.preventDefault();
  start();
};
start();
