// Whatever comes from a file or from the server is set as text, never as markup.

export const $ = (id) => document.getElementById(id);

export function tell(status, text = "", isError = false) {
  status.textContent = text;
  status.classList.toggle("error", isError);
}

export function list(element, texts) {
  element.replaceChildren(...texts.map((text) => Object.assign(document.createElement("li"), { textContent: text })));
}
