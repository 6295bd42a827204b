const on = (event, handle) => document.addEventListener(event, handle, true);
const all = (selector) => [...document.querySelectorAll(selector)];

// A page that Back brings out of the browser's cache may be stale, or from before a sign-out.
addEventListener("pageshow", (event) => event.persisted && location.reload());

on("click", async (event) => {
  // The second half of a double click must not press what the first half opened.
  if (event.detail > 1 && event.target.closest("dialog button")) event.preventDefault();
  const copy = event.target.closest("[data-copy]");
  if (!copy) return;
  const text = document.getElementById(copy.dataset.copy);
  getSelection().selectAllChildren(text);
  await navigator.clipboard.writeText(text.textContent);
  copy.textContent = "Copied";
});

// Browsers from before 2026 ignore a button's `command`.
on("click", (event) => {
  const button = event.target.closest("[commandfor]");
  if (!button || "command" in button || event.defaultPrevented) return;
  const dialog = document.getElementById(button.getAttribute("commandfor"));
  if (button.getAttribute("command") === "close") dialog.close();
  else dialog.showModal();
});

on("change", ({ target }) => {
  if (target.id === "every") all("[name=memory]").forEach((box) => (box.checked = target.checked));
});

const isImport = (event) => event.target.closest("#importing");

function showImport(isRunning, message) {
  document.querySelector("#importing fieldset").inert = isRunning;
  if (!message) return;
  const line = Object.assign(document.createElement("p"), { textContent: message });
  if (!isRunning) Object.assign(line, { className: "problem", role: "alert" });
  document.getElementById("outcome").replaceChildren(line);
}

on("htmx:configRequest", (event) => {
  if (!isImport(event)) return;
  const picker = document.querySelector("[type=file]");
  const files = [...picker.files];
  event.detail.parameters.modified = files.map((file) => file.lastModified).join();
  if (files.reduce((sum, file) => sum + file.size, 0) > picker.dataset.mostBytes) {
    event.preventDefault();
    showImport(false, "The console takes 4 MB at a time. For more, run memory-api import.");
  } else showImport(true, event.target.id === "importing" && "Sending…");
});

// A new list would lose the ticks, and close a dialog.
on("htmx:beforeSwap", (event) => {
  if (!isImport(event) && all("#list :checked, dialog[open]").length) {
    event.detail.shouldSwap = event.detail.target.id !== "list";
  }
});

function showFailure(event) {
  if (isImport(event)) {
    showImport(false, "The import stopped, as the server did not answer. Import the file again to go on.");
  } else document.getElementById("live").textContent = "Updates are paused: the server does not answer.";
}
on("htmx:sendError", showFailure);
on("htmx:timeout", showFailure);

on("htmx:beforeOnLoad", (event) => {
  const { xhr } = event.detail;
  // A gateway's own refusal has nothing to show.
  if (xhr.status >= 400 && !xhr.getResponseHeader("x-request-id")) {
    event.preventDefault();
    showFailure(event);
  } else if (isImport(event)) showImport(xhr.responseText.includes("<progress"));
});
