import { $, tell } from "./dom.js";
import { setUpMorphing } from "./morphing.js";
import { ask } from "./requests.js";
import { setUpScoring } from "./scoring.js";

try {
  const info = await (await ask("v1/info")).json();
  const inQuestion = info.single_image || info.differential ? setUpScoring(info) : undefined;
  if (info.methods.length) setUpMorphing(info, inQuestion);
} catch (error) {
  tell($("service-status"), error.message, true);
}
