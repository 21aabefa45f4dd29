// Keeps the newest page of a transcript up to date. What is open or selected in an unchanged turn stays so.
const turns = document.getElementById("turns");
const status = document.getElementById("following");
const seen = new Map([...turns.children].map((turn) => [turn.id, turn.outerHTML]));
const isAtEnd = () => scrollY + innerHeight >= document.documentElement.scrollHeight - 160;
const toEnd = () => scrollTo(0, document.documentElement.scrollHeight);

function merge(fresh) {
  const ids = new Set([...fresh.children].map((turn) => turn.id));
  // More than a page has arrived, so what is shown would not join up with it.
  if (Number(fresh.dataset.since) && ![...turns.children].some((turn) => ids.has(turn.id))) return location.reload();
  for (const turn of [...turns.children]) {
    const hasScrolledOut = Number(turn.dataset.seq) < Number(fresh.dataset.since);
    if (!ids.has(turn.id) && !hasScrolledOut) turn.remove();
  }
  let next = null;
  for (const turn of [...fresh.children].reverse()) {
    const shown = [...turns.children].find((each) => each.id === turn.id);
    const isSame = shown && seen.get(turn.id) === turn.outerHTML;
    seen.set(turn.id, turn.outerHTML);
    if (!isSame) shown ? shown.replaceWith(turn) : turns.insertBefore(turn, next);
    next = isSame ? shown : turn;
  }
}

async function poll() {
  const response = await fetch(turns.dataset.follow, { signal: AbortSignal.timeout(30000) }).catch(() => null);
  const text = response?.ok && (await response.text().catch(() => null));
  status.classList.toggle("warning", !text);
  if (text) {
    const page = new DOMParser().parseFromString(text, "text/html");
    const wasAtEnd = isAtEnd();
    const height = document.documentElement.scrollHeight;
    merge(page.getElementById("turns"));
    document.getElementById("counts").textContent = page.getElementById("counts").textContent;
    status.textContent = "Following new turns.";
    if (wasAtEnd && height !== document.documentElement.scrollHeight) toEnd();
  } else {
    const reasons = { 403: "The dashboard has restarted: open its new URL.", 404: "This thread has been deleted." };
    status.textContent = reasons[response?.status] ?? `The ${response ? "database" : "dashboard"} is not answering. Trying again…`;
  }
}

if (!location.hash) toEnd();
status.textContent = "Following new turns.";
for (;;) {
  await new Promise((wake) => setTimeout(wake, 1500));
  if (!document.hidden) await poll();
}
