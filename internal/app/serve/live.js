// Keeps the page current, and runs its filter and buttons. The proxy renders
// the page, so this only fetches it again. It follows patch.js.

const refreshEvery = 2000; // ms
// A live proxy answers /healthz at once, though a month of history may take it seconds.
const healthTimeout = 1500; // ms
const pageTimeout = 30000; // ms
const copiedFor = 1500; // ms

const healths = ["failed", "warning", "healed", "recovered", "ok"];

const byId = (id) => document.getElementById(id);
let paused = false;
let etag = "";

const main = document.querySelector("main");
let latest = main;

function show(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  document.title = page.title;
  latest = page.querySelector("main");
  // Until there is a finding to read, the top of the page has nothing to lose.
  const reading = scrollY > 0 || !getSelection().isCollapsed || main.querySelector("section > article, details[open]");
  if (!reading || !byId("rows")) return showAll();
  const { findings, held } = patchQuietly(main, latest);
  Object.assign(byId("news"), { textContent: findings ? `${findings} new` : "Update", hidden: !held && !findings });
  filter();
}

function showAll() {
  const focused = document.activeElement; // A row that moves loses the focus.
  patchAll(main, latest);
  if (focused.isConnected) focused.focus({ preventScroll: true });
  byId("news").hidden = true;
  filter();
}

// hostOf takes the host from a pasted URL or "host/path", and leaves any other word as it is.
function hostOf(word) {
  if (!word.includes("/")) return word;
  try {
    return new URL("https://" + word.replace(/^.*?:\/\//, "")).host;
  } catch {
    return word;
  }
}

// A word that names a health matches only that. Any other is looked for in the row's names, addresses and kinds of finding.
const matches = (row, word) => (healths.includes(word) ? row.dataset.health === word : row.dataset.terms.includes(word));

function filter() {
  if (!byId("filter")) return;
  sessionStorage.filter = byId("filter").value; // Another range is another page.
  const words = byId("filter").value.toLowerCase().split(/[\s"']+/).filter(Boolean).map(hostOf);
  const rows = [...document.querySelectorAll("#rows > details")];
  for (const row of rows) row.hidden = !words.every((word) => matches(row, word));
  const none = rows.every((row) => row.hidden);
  const overflowed = rows.some((row) => "overflowed" in row.dataset);
  byId("no-match").hidden = !none || overflowed;
  byId("unnamed").hidden = !none || !overflowed;
}

async function copy(button) {
  const command = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(command.textContent);
  } catch {
    // Over plain HTTP, only localhost has a clipboard.
    getSelection().selectAllChildren(command);
    if (!document.execCommand("copy")) return;
  }
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), copiedFor);
}

function showState() {
  const [label, tone] = paused ? ["Paused", "suspect"] : byId("gone").hidden ? ["Live", "healed"] : ["Offline", "failed"];
  Object.assign(byId("pause"), { textContent: label, className: tone, title: paused ? "Resume updates" : "Pause updates", hidden: false });
}

async function get(url, timeout, headers) {
  const reply = await fetch(url, { headers, signal: AbortSignal.timeout(timeout) });
  if (!reply.ok && reply.status !== 304) throw new Error(reply.statusText);
  return reply;
}

async function refresh() {
  const reply = await get(location.pathname + location.search, pageTimeout, etag ? { "If-None-Match": etag } : {});
  if (reply.status === 304) return;
  show(await reply.text());
  etag = reply.headers.get("ETag");
}

const failing = new Set();

// repeat runs step every few seconds while the page is live and in view. The page is offline while any step fails.
function repeat(step) {
  setTimeout(async () => {
    if (!paused && !document.hidden) {
      await step().then(() => failing.delete(step), () => failing.add(step));
      byId("gone").hidden = failing.size === 0;
      showState();
    }
    repeat(step);
  }, refreshEvery);
}

byId("pause").addEventListener("click", () => {
  paused = !paused;
  showState();
});
document.addEventListener("click", ({ target }) => target.matches(".copy") && copy(target));
document.addEventListener("input", filter);
document.addEventListener("keydown", (event) => {
  const box = byId("filter");
  if (event.key === "/" && box && event.target !== box && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    box.focus();
  }
});
byId("news").addEventListener("click", showAll);
if (byId("filter")) byId("filter").value = sessionStorage.filter ?? "";
showAll();
showState();
repeat(refresh);
repeat(() => get("healthz", healthTimeout));
