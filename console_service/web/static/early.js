// A page shows before its modules have run. This holds back what is typed or clicked until then,
// and repeats it for them, so that none of it is lost. It is not a module, so that it runs first.

const NEED_A_MODULE = "button[type=button], [data-in-place] button";

const repeats = [];
const whileLoading = new AbortController();

function repeatInput({ target }) {
  repeats.push(() => target.dispatchEvent(new Event("input", { bubbles: true })));
}

function holdClick(event) {
  const button = event.target.closest(NEED_A_MODULE);
  if (!button) return;
  // Some modules may have run already, and the click must act only once.
  event.preventDefault();
  event.stopImmediatePropagation();
  repeats.push(() => button.click());
}

addEventListener("input", repeatInput, { signal: whileLoading.signal });
addEventListener("click", holdClick, { signal: whileLoading.signal, capture: true });
addEventListener("DOMContentLoaded", () => {
  whileLoading.abort();
  for (const repeat of repeats) repeat();
});
