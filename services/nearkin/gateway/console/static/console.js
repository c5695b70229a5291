// Keeps a scenario's preview up to date while its form is edited. All else in the console works without scripts.
const form = document.querySelector("form[data-preview]");
const preview = document.getElementById("preview");
let timer, request;

async function refresh() {
  request?.abort();
  request = new AbortController();
  preview.setAttribute("aria-busy", "true");
  try {
    const body = new URLSearchParams(new FormData(form));
    const response = await fetch(form.dataset.preview, { method: "POST", body, signal: request.signal });
    const html = await response.text();
    if (response.ok) preview.innerHTML = html; // the server has escaped all text in it
    else if (response.status === 401) preview.textContent = "You are signed out. Any button here signs you in and keeps the form.";
    else preview.textContent = `The preview failed with status ${response.status}.`;
  } catch (error) {
    if (error.name === "AbortError") return;
    preview.textContent = "The preview failed: Nearkin is not answering.";
  }
  preview.removeAttribute("aria-busy");
}

form?.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(refresh, 250);
});

form?.addEventListener("submit", (event) => {
  if (event.submitter?.matches(".unseen")) event.preventDefault(); // Enter, for which the preview is there already
});
