// A key acts on the element that names it in data-key. j and k move through the queue, and a unfolds a case.

// A key that presses something waits this long, in case it is only the first letter of a word.
const WAIT = 300;
const VERDICT_WAIT = 800;
// After a sign of typing, no key acts until there has been a pause this long.
const PAUSE = 1500;

let pending = null;
let paused = null;

function pause() {
  clearTimeout(pending?.timer);
  clearTimeout(paused);
  pending = null;
  document.getElementById("typing").hidden = false;
  paused = setTimeout(() => {
    paused = null;
    document.getElementById("typing").hidden = true;
  }, PAUSE);
}

addEventListener("keydown", (event) => {
  if (event.target.matches("input:not([type=checkbox], [type=radio]), select, textarea")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  if (pending && ["Escape", "Backspace"].includes(event.key)) pause();
  if (event.ctrlKey || event.metaKey || event.altKey || event.key.length > 1) return;
  // The space bar scrolls, and presses a button that has the focus. Only within a word is it typing.
  if (event.key === " " && !pending && !paused) return;
  const step = { j: 1, k: -1 }[event.key];
  const cases = [...document.querySelectorAll("a.case")];
  const named = [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key === event.key);
  event.preventDefault();
  if (pending?.key === event.key || (event.repeat && !step)) return;
  if (paused || pending || !(named || step || event.key === "a")) pause();
  else if (step) cases[cases.indexOf(document.activeElement) + step]?.focus();
  else if (event.key === "a") for (const each of document.querySelectorAll("details")) each.open = true;
  else if (named.matches("input, textarea")) named.focus();
  else if (!named.disabled) {
    const press = () => {
      pending = null;
      named.click();
    };
    pending = { key: event.key, timer: setTimeout(press, named.name === "verdict" ? VERDICT_WAIT : WAIT) };
  }
});

// A note is kept as it is typed, so that leaving the page does not lose it.
const form = document.getElementById("verdict");
let unsent = null;

async function keepNote() {
  if (unsent === null) return;
  clearTimeout(unsent);
  unsent = null;
  const body = new URLSearchParams({ csrf: form.csrf.value, note: form.note.value });
  const answer = await fetch(form.dataset.keep, { method: "POST", body, keepalive: true }).catch(() => null);
  document.getElementById("unkept").hidden = answer?.status === 204;
}

form?.note.addEventListener("input", () => {
  clearTimeout(unsent);
  unsent = setTimeout(keepNote, 1000);
});
form?.addEventListener("submit", (event) => {
  if (event.submitter?.formMethod === "dialog") return;
  clearTimeout(unsent);
  unsent = null;
  document.getElementById("unkept").hidden = true;
});
addEventListener("beforeunload", (event) => {
  if (form && !document.getElementById("unkept").hidden) event.preventDefault();
});
addEventListener("pagehide", keepNote);
