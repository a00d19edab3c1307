// The question box: its keys, filters and files.

import { $, announce, on } from "./page.js";
import { ask, isBusy } from "./turns.js";

const form = $("#composer");
const box = form.elements.question;
const picker = $("[type=file]", form);
const files = new Map();

/** The box's choices, with this question. */
export function withChoices(question) {
  const body = new FormData(form);
  body.set("question", question);
  return body;
}

on("submit", "#composer", async (_, event) => {
  event.preventDefault();
  if (isBusy() || !(box.value.trim() || files.size)) return;
  const typed = box.value;
  const body = withChoices(typed);
  for (const file of files.values()) body.append("files", file);
  // Until the server has taken the question, it stays in the box.
  await ask(body);
  box.value = box.value.replace(typed, "");
  files.clear();
  $("#attached").replaceChildren();
  showFilters(false);
  fit();
  // A phone's keyboard would cover the answer.
  if (matchMedia("(pointer: coarse)").matches) box.blur();
});

on("keydown", "#composer textarea", (_, event) => {
  // Safari ends a composition before it sends that Enter, which it numbers 229.
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
  event.preventDefault();
  form.requestSubmit();
});

on("keydown", "body", (_, event) => {
  if (event.key !== "/" || event.target.closest("input, textarea, select, dialog")) return;
  event.preventDefault();
  box.focus();
});

function fit() {
  box.style.height = "auto";
  box.style.height = `${box.scrollHeight}px`;
}

function showFilters(isShown) {
  $("#filters").hidden = !isShown;
  $("#show-filters").ariaExpanded = isShown;
}

function flagFilters() {
  const isSet = (field) => (field.type === "checkbox" ? field.checked : (field.selectedIndex ?? field.value));
  $("#show-filters").classList.toggle("active", [...form.querySelectorAll("#filters [name]")].some(isSet));
}

function attach(added) {
  for (const file of added) {
    const chip = $("#attachment").content.firstElementChild.cloneNode(true);
    $("span", chip).textContent = file.name;
    $("button", chip).ariaLabel = `Remove ${file.name}`;
    $("#attached").append(chip);
    files.set(chip, file);
    announce(`Attached ${file.name}`);
  }
  box.focus();
}

on("input", "#composer textarea", fit);
on("input", "#filters", flagFilters);
on("click", "#show-filters", () => showFilters($("#filters").hidden));
on("click", "#attach", () => picker.click());
on("change", "[type=file]", () => {
  attach(picker.files);
  picker.value = "";
});
on("click", "#attached button", ({ parentElement: chip }) => {
  files.delete(chip);
  chip.remove();
  box.focus();
});

for (const type of ["dragover", "dragleave", "drop"]) {
  on(type, "html", (_, event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    form.classList.toggle("dropping", type === "dragover");
    if (type === "drop") attach(event.dataTransfer.files);
  });
}

fit();
flagFilters();
// Any sooner, a click would post the bare form and lose the question.
$("#send").disabled = false;
if ("atOnce" in form.dataset) form.requestSubmit();
