// Keeps the page current: fetches it again, and morphs each part that is marked data-live.
// A hidden or paused page asks for nothing.

import { morph } from "./morph.js";

const INTERVAL_MS = 1000;
// The console may share a process with the queues, so a slow page is fetched less often.
const REST_PER_WORK = 10;
const LONGEST_REST_MS = 5000;

const pause = document.getElementById("pause");
const offline = document.getElementById("offline");
const isLive = Boolean(document.querySelector("main [data-live]:not(#outages)"));
let latest = 0;

export async function fetchPage(url, options) {
  const response = await fetch(url, options);
  // The login has ended, and the page itself is now the form.
  if (response.status === 401) location.reload();
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

export async function refresh() {
  const mine = ++latest;
  const page = await fetchPage(isLive ? location.href : `/status${location.search}`).catch(
    () => null,
  );
  if (mine !== latest) return;
  offline.hidden = Boolean(page?.getElementById("main"));
  if (!offline.hidden) return;
  if (document.getElementById("problem-page") && !page.getElementById("problem-page")) {
    location.reload();
  }
  for (const part of document.querySelectorAll("[data-live]")) {
    const model = page.getElementById(part.id);
    // Without one, the resource is gone or its service is down.
    part.classList.toggle("stale", !model);
    if (model) morph(part, model);
  }
  document.dispatchEvent(new Event("refreshed"));
}

async function keepCurrent() {
  const start = performance.now();
  if (!document.hidden && pause.ariaPressed === "false") await refresh();
  const rest = Math.min((performance.now() - start) * REST_PER_WORK, LONGEST_REST_MS);
  setTimeout(keepCurrent, Math.max(INTERVAL_MS, rest));
}

function openLinkedDetails() {
  document.querySelector("details:target")?.setAttribute("open", "");
}

// From here on, a reload neither repeats a form nor its notice.
const address = new URL(location.href);
for (const name of ["done", "sent"]) address.searchParams.delete(name);
history.replaceState(null, "", address);

pause.addEventListener("click", () => (pause.ariaPressed = pause.ariaPressed === "false"));
addEventListener("hashchange", openLinkedDetails);
addEventListener("load", openLinkedDetails);
setTimeout(keepCurrent, INTERVAL_MS);
