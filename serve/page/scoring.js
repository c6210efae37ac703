// The section "Check a photo".

import { $, list, tell } from "./dom.js";
import { ask, Latest } from "./requests.js";
import { Tile } from "./tile.js";

const FINDINGS = { "bona fide": "No morph detected", morph: "Likely a morph", "different person": "Not the same person" };

/** Set the section up, and return the tile of the photo in question. */
export function setUpScoring(info) {
  const image = new Tile("image", info, check, { takesPages: true });
  const probe = new Tile("probe", info, check);
  const checking = new Latest();

  function check() {
    checking.stop();
    $("verdict").hidden = $("evidence").hidden = true;
    $("drop-probe").hidden = !probe.filled;
    showErrorRates((probe.filled && info.differential) || info.single_image || info.differential);
    // With an unusable probe there is no verdict: one from the photo alone would seem to include the probe.
    const ready = image.photo && (probe.photo || !probe.filled);
    if (ready) {
      const fields = { image: image.photo, probe: probe.photo, explain: true };
      checking.start(
        async (signal) => (await ask("v1/score", fields, signal)).json(),
        (answer) => showVerdict(answer, probe.filled),
        (error) => showState(error.message, error),
      );
    }
    showState(ready ? "Checking…" : "");
  }

  function showState(text, error) {
    if (document.activeElement === $("check-again")) image.input.focus();
    $("check-again").hidden = !error || error.cause < 500;
    $("scoring").ariaBusy = checking.running || image.busy || probe.busy;
    tell($("score-status"), text, Boolean(error));
  }

  function showVerdict(answer, compared) {
    showState();
    $("verdict").classList.toggle("flagged", answer.is_morph);
    $("finding").textContent = FINDINGS[answer.verdict];
    $("reason").textContent = answer.page ? `Page ${answer.page}: ${answer.reason}` : answer.reason;
    $("scale").hidden = answer.verdict === "different person"; // that verdict does not come from the score
    $("score-bar").style.width = `${100 * answer.score}%`;
    $("threshold-mark").style.left = `${100 * answer.threshold}%`;
    list($("pages"), (answer.pages ?? []).map((one) => one.error ?? `Page ${one.page}: ${FINDINGS[one.verdict]}`));
    $("model").textContent = `${answer.model}, ${compared ? "against the probe" : "from the photo alone"}`;
    $("verdict").hidden = false;
    showEvidence(answer);
    $("verdict").scrollIntoView({ block: "nearest" });
  }

  function showEvidence({ verdict, regions, evidence }) {
    $("marks").src = evidence;
    $("marks").hidden = !regions.length;
    $("regions").textContent = regions.length
      ? `Looks blended: ${regions.join(", ")}. Left and right are the picture's.`
      : "No single region stands out as blended.";
    $("evidence").hidden = !regions.length && verdict !== "morph";
  }

  function showErrorRates(model) {
    $("errors-title").textContent = `How often ${model} errs`;
    list($("error-rates"), info.error_rates[model]);
  }

  $("caution").textContent = info.caution;
  $("evidence-note").textContent = info.evidence_note;
  $("check-again").onclick = check;
  $("drop-probe").onclick = () => {
    probe.input.focus(); // the button is about to go
    probe.set(undefined);
  };
  check();
  $("scoring").hidden = false;
  return image;
}
