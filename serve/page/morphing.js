// The section "Make a morph". Any change removes the morph at once, so that nothing stale can be saved or checked.

import { $, tell } from "./dom.js";
import { ask, Latest } from "./requests.js";
import { Tile } from "./tile.js";

const PAUSE_MS = 150; // after the last change, so that a moving slider does not send a request for each step

/** Set the section up. `inQuestion` is the tile that checks a photo, if the service has a detector. */
export function setUpMorphing(info, inQuestion) {
  const [a, b] = ["a", "b"].map((id) => new Tile(id, info, changed));
  const making = new Latest();
  const lastSeconds = new Map(); // by method
  const method = () => info.method_info[$("method").value];
  let morph, clock;

  function changed() {
    making.stop();
    $("alpha-value").value = Number($("alpha").value).toFixed(2);
    const slow = " It can take minutes, so it starts only when you ask.";
    $("method-note").textContent = method().summary + (method().slow ? slow : "");
    if (method().slow) show();
    else make();
  }

  function make() {
    if (!a.photo || !b.photo) return show();
    const fields = { a: a.photo, b: b.photo, method: $("method").value, alpha: $("alpha").value, distances: true };
    const started = performance.now();
    const seconds = () => (performance.now() - started) / 1000;
    making.start(
      async (signal) => {
        await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
        const response = await ask("v1/morph", fields, signal);
        return { fields, headers: response.headers, blob: await response.blob() };
      },
      (made) => {
        lastSeconds.set(fields.method, seconds());
        show(made);
      },
      (error) => show(undefined, error),
    );
    show();
    if (method().slow) {
      const tick = () => showProgress(seconds(), lastSeconds.get(fields.method));
      clock = setInterval(tick, 500);
      tick();
    }
  }

  function showProgress(seconds, expected) {
    $("working").hidden = false;
    $("elapsed").textContent = `${Math.floor(seconds)} s${expected ? `; the last took ${Math.round(expected)} s` : ""}`;
    if (seconds < expected) $("progress").value = seconds / expected;
    else $("progress").removeAttribute("value");
  }

  function show(made, error) {
    clearInterval(clock);
    morph = made?.blob;
    URL.revokeObjectURL($("morph").src);
    if (morph) $("save").href = $("morph").src = URL.createObjectURL(morph);
    else $("save").removeAttribute("href");
    $("morph").hidden = $("save").hidden = $("pass-on").disabled = !morph;
    $("made-with").textContent = made ? `${made.fields.method}, share of B ${Number(made.fields.alpha).toFixed(2)}` : "";
    for (const parent of "ab") {
      $(`distance-${parent}`).value = made ? Number(made.headers.get(`X-Distance-${parent}`)).toFixed(2) : "–";
    }
    // One button starts and cancels, so that it keeps the focus.
    $("make").textContent = making.running ? "Cancel" : "Make the morph";
    $("make").hidden = !method().slow && !error;
    $("make").disabled = !a.photo || !b.photo;
    $("working").hidden = true;
    $("morphing").ariaBusy = making.running || a.busy || b.busy;
    tell($("morph-status"), error?.message ?? (making.running ? "Working…" : ""), Boolean(error));
  }

  $("method").replaceChildren(...info.methods.map((name) => new Option(name)));
  $("distance-note").textContent = `By ${info.recogniser}; lower is more alike.`;
  $("method").onchange = $("alpha").oninput = changed;
  $("make").onclick = () => {
    if (!making.running) return make();
    making.stop();
    show();
    tell($("morph-status"), "Cancelled.");
  };
  $("pass-on").hidden = !inQuestion;
  $("pass-on").onclick = () => {
    inQuestion.set(new File([morph], "morph.png"));
    inQuestion.input.focus({ preventScroll: true });
    $("scoring").scrollIntoView();
  };
  changed();
  $("morphing").hidden = false;
}
