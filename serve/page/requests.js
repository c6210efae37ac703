// Requests to the service, and the form that asks for its key.

import { $, tell } from "./dom.js";

let key = "";
let nextKey; // a promise, while the form is shown

/** Send a request. If the service wants a key, ask the user for one and send the request again. */
export async function ask(path, fields, signal) {
  const body = fields && new FormData();
  for (const [name, value] of Object.entries(fields ?? {})) if (value !== undefined) body.append(name, value);
  for (;;) {
    const sent = key;
    const headers = sent ? { Authorization: `Bearer ${sent}` } : {};
    const response = await fetch(path, { method: fields ? "POST" : "GET", body, headers, signal }).catch(() => {
      throw new Error("The service cannot be reached.");
    });
    if (response.status === 401) {
      if (sent === key) await askForKey(sent ? "That key is wrong." : "This service needs its API key.");
      continue;
    }
    if (response.ok) return response;
    const problem = await response.json().catch(() => ({}));
    throw new Error(problem.detail ?? `The service answered ${response.status}.`, { cause: response.status });
  }
}

function askForKey(reason) {
  $("login").hidden = false;
  $("key").select();
  $("key").focus();
  tell($("service-status"), reason, Boolean(key));
  return (nextKey ??= new Promise((resolve) => {
    $("login").onsubmit = (event) => {
      event.preventDefault();
      const typed = $("key").value.trim();
      // A browser refuses to send a header with other characters, and the service takes no such key.
      if (!/^[!-~]+$/.test(typed)) {
        tell($("service-status"), "That key is wrong: it holds a space, a curly quote or another special character.", true);
        return;
      }
      key = typed;
      nextKey = undefined;
      $("login").hidden = true;
      tell($("service-status"));
      resolve();
    };
  }));
}

/** One piece of work at a time. Starting another abandons the one before, in the service too. */
export class Latest {
  #controller;

  stop() {
    this.#controller?.abort();
    this.#controller = undefined;
  }

  get running() {
    return Boolean(this.#controller);
  }

  /** Run `work(signal)`. Unless it is abandoned first, call `done(result)` or `failed(error)`. */
  async start(work, done, failed) {
    this.stop();
    const { signal } = (this.#controller = new AbortController());
    const finish = await work(signal).then(
      (result) => () => done(result),
      (error) => () => failed(error),
    );
    if (signal.aborted) return;
    this.#controller = undefined;
    finish();
  }
}
