// Keeps the last page of a transcript up to date. What is open or selected in an unchanged turn stays so.
const turns = document.getElementById("turns");
const status = document.getElementById("following");
const news = document.getElementById("news");
const seen = new WeakMap([...turns.children].map((turn) => [turn, turn.outerHTML]));
const isAtEnd = () => scrollY + innerHeight >= document.documentElement.scrollHeight - 160;
const toEnd = () => scrollTo(0, document.documentElement.scrollHeight);
const newest = () => [...turns.querySelectorAll(".turn, .result[id]")].at(-1)?.id;

function merge(fresh) {
  const shown = new Map([...turns.children].map((turn) => [seen.get(turn), turn]));
  const wanted = [...fresh.children].map((turn) => {
    seen.set(turn, turn.outerHTML);
    return shown.get(seen.get(turn)) ?? turn;
  });
  for (const turn of shown.values()) if (!wanted.includes(turn)) turn.remove();
  wanted.forEach((turn, place) => turns.children[place] === turn || turns.insertBefore(turn, turns.children[place]));
  turns.dataset.follow = fresh.dataset.follow;
}

async function poll() {
  const response = await fetch(turns.dataset.follow, { signal: AbortSignal.timeout(30000) }).catch(() => null);
  const text = response?.ok && (await response.text().catch(() => null));
  status.classList.toggle("warning", !text);
  if (text) {
    const page = new DOMParser().parseFromString(text, "text/html");
    const [wasAtEnd, last, height] = [isAtEnd(), newest(), document.documentElement.scrollHeight];
    const fresh = page.getElementById("turns");
    // Old turns make way for new ones, but not under a reader's eyes.
    const waits = !wasAtEnd && fresh.dataset.trimmed;
    if (!waits) merge(fresh);
    document.getElementById("counts").textContent = page.getElementById("counts").textContent;
    status.textContent = "Following new turns.";
    const isNew = waits || Number(newest()?.slice(1)) > Number(last?.slice(1) ?? 0);
    if (!wasAtEnd) news.hidden &&= !isNew;
    else if (isNew || height !== document.documentElement.scrollHeight) toEnd();
  } else {
    const reasons = { 403: "The dashboard has restarted: open its new URL.", 404: "This thread has been deleted." };
    status.textContent = reasons[response?.status] ?? `The ${response ? "database" : "dashboard"} is not answering. Trying again…`;
  }
}

news.addEventListener("click", toEnd);
addEventListener("scroll", () => (news.hidden ||= isAtEnd()));
status.textContent = "Following new turns.";
if (!location.hash && !new URLSearchParams(location.search).has("after")) toEnd();
for (;;) {
  await new Promise((wake) => setTimeout(wake, 1500));
  if (!document.hidden) await poll();
}
