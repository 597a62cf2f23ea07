// Filters the incident report. Names reach this only as attributes, and are only compared.
const form = document.querySelector("form");
const names = new Set([...form.querySelectorAll("datalist option")].map((one) => one.value));
const events = [...document.querySelectorAll(".event")];
const openAtFirst = new Set(events.filter((event) => event.open));

function filter() {
  const { severity, vm, metric } = Object.fromEntries(new FormData(form));
  const narrowed = Boolean(vm || metric);
  // A whole name means that VM alone, so that web-1 does not bring web-10.
  const isVm = (name) => (names.has(vm) ? name === vm : name.toLowerCase().includes(vm.toLowerCase()));
  const matches = ({ dataset }) =>
    (!severity || severity.split(" ").includes(dataset.severity)) &&
    isVm(dataset.vm) &&
    (!metric || dataset.metric === metric || ` + ${dataset.also} + `.includes(` + ${metric} + `));

  for (const item of document.querySelectorAll("[data-vm]")) {
    item.classList.toggle("out", !matches(item) || (item.matches(".more") && !narrowed));
  }
  let shown = 0;
  for (const event of events) {
    const found = Boolean(event.querySelector("tr[data-vm]:not(.out)"));
    event.classList.toggle("out", !found);
    event.open = openAtFirst.has(event) || (found && narrowed && shown < 20);
    event.querySelector("details").open = narrowed && !event.querySelector("figure:not(.out)");
    shown += found;
  }
  form.querySelector("output").textContent = `${shown} of ${events.length} events`;
}

function reveal(click) {
  const link = click.target.closest("a[href^='#']");
  const event = link && document.getElementById(link.getAttribute("href").slice(1));
  if (!event) return;
  if (event.matches(".out")) {
    form.reset();
    filter();
  }
  event.open = true;
}

form.hidden = false;
form.addEventListener("input", filter);
form.addEventListener("submit", (submit) => submit.preventDefault());
document.addEventListener("click", reveal);
filter();
