// A place for one photo. The service reads the file at once, for a preview and to name any problem on the tile.

import { $, tell } from "./dom.js";
import { ask, Latest } from "./requests.js";

export class Tile {
  /** The photo's bytes, once they may be used. */
  photo;
  /** Whether a file was chosen, usable or not. */
  filled = false;
  #reading = new Latest();

  /** `changed` is called when the photo goes, and again when a new one is ready or refused. */
  constructor(id, info, changed, { takesPages = false } = {}) {
    const input = $(id);
    const [image, caption] = ["img", "small"].map((tag) => input.closest(".tile").querySelector(tag));
    Object.assign(this, { input, image, caption, info, changed, takesPages, status: $(`${id}-status`) });
    input.onchange = () => {
      if (input.files.length) this.set(input.files[0]);
      input.value = ""; // so that the same file can be chosen again
    };
  }

  get busy() {
    return this.#reading.running;
  }

  set(file) {
    this.#reading.stop();
    this.photo = undefined;
    this.filled = Boolean(file);
    this.image.hidden = true;
    this.caption.textContent = file?.name ?? "";
    tell(this.status, file ? "Reading the photo…" : "");
    if (file) {
      this.#reading.start(
        (signal) => this.#read(file, signal),
        (read) => this.#show(read),
        (error) => this.#show({ problem: error.message }),
      );
    }
    this.changed();
  }

  async #read(file, signal) {
    if (file.size > this.info.max_megabytes * 1e6) {
      throw new Error(`The file is larger than ${this.info.max_megabytes} MB, the most that the service takes.`);
    }
    // A copy in memory goes on working when the file on disk is renamed or changed.
    const bytes = await file.arrayBuffer().catch(() => {
      throw new Error("The file cannot be read. Choose it again.");
    });
    const photo = new Blob([bytes]);
    try {
      const { picture, pages, problem } = await (await ask("v1/preview", { image: photo }, signal)).json();
      if (pages === 1) return { photo, picture, problem };
      if (this.takesPages) return { photo, picture, note: `It has ${pages} pages. All are checked; this is the first.` };
      return { picture, problem: `The file has ${pages} pages, and one photo is needed.` };
    } catch (error) {
      if ([413, 422].includes(error.cause)) throw error;
      return { photo, note: "There is no preview." }; // the file is not at fault, so it may still be used
    }
  }

  #show({ photo, picture, problem, note }) {
    this.photo = problem ? undefined : photo;
    this.image.hidden = !picture;
    if (picture) this.image.src = picture;
    tell(this.status, problem ?? note, Boolean(problem));
    this.changed();
  }
}
