// The report's print button, and a clean slate for each check of the log.

document.querySelector("[data-print]")?.addEventListener("click", () => print());

document.querySelector("form.log-verify")?.addEventListener("submit", () => {
  for (const id of ["finding", "notices"]) document.getElementById(id).replaceChildren();
});
