"use strict";
const all = (selector) => [...document.querySelectorAll(selector)];

// The selection is the address's fragment, so it can be linked to, and Back undoes it.
function select() {
  const name = /^#[vb]\d+$/.test(location.hash) ? location.hash.slice(1) : "";
  for (const lit of all("main .definition, main .use, main .chosen")) {
    lit.classList.remove("definition", "use", "chosen");
  }
  for (const line of all(`[data-name="${name}"]`)) line.classList.add("definition");
  for (const operand of all(`.operand[href="#${name}"]`)) {
    operand.classList.add("chosen");
    operand.parentElement.classList.add("use");
  }
  for (const step of all("article:not([hidden])")) step.hidden = true;
  const steps = all(`article[data-names~="${name}"]`);
  for (const step of steps) step.hidden = false;
  document.getElementById("heading").textContent = !name
    ? "Click a value to see its uses, and the rules that made it."
    : steps.length ? `The rules that made ${name}` : `No rule made or changed ${name}.`;
}

document.querySelector("main").addEventListener("click", (event) => {
  const line = event.target.closest("[data-name]");
  if (line && !event.target.closest("a")) location.hash = line.dataset.name;
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") location.hash = "";
});
document.getElementById("theme").addEventListener("click", () => {
  const style = document.documentElement.style;
  const dark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = dark ? "light" : "dark";
});
addEventListener("hashchange", select);
select();
