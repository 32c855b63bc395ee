// Case lists: row navigation, selection, the filter panel, and the periodic refresh of the queue.

(() => {
  const REFRESH_INTERVAL_MS = 30_000; // Waiting times change even if the counts do not.
  const queryAll = (selector) => [...document.querySelectorAll(selector)];
  const selection = document.getElementById("selection");
  const getCheckboxes = () => queryAll("[name=cases]");
  const getFocusedRow = () => document.activeElement.closest(".cases > li");

  function renderSelection() {
    const count = getCheckboxes().filter((checkbox) => checkbox.checked).length;
    selection.hidden = count === 0;
    selection.querySelector("output").value = `${count} selected`;
    for (const checkbox of queryAll("[data-select-all]")) {
      checkbox.checked = count > 0 && count === getCheckboxes().length;
      checkbox.indeterminate = count > 0 && !checkbox.checked;
    }
  }

  function moveFocus(step) {
    const links = queryAll("[data-row]");
    const index = links.indexOf(getFocusedRow()?.querySelector("[data-row]"));
    const link = links[Math.max(index + step, 0)];
    link?.focus({ preventScroll: true });
    link?.closest("li").scrollIntoView({ block: "nearest" });
  }

  document.addEventListener("review:key", ({ detail: { key, event } }) => {
    if (key === "j" || key === "k") moveFocus(key === "j" ? 1 : -1);
    if (key === "x" && !event.repeat) getFocusedRow()?.querySelector("[name=cases]")?.click();
  });

  if (!selection) return; // The rest applies to the queue page only.

  document.addEventListener("change", ({ target }) => {
    if (target.matches("[data-select-all]")) for (const checkbox of getCheckboxes()) checkbox.checked = target.checked;
    renderSelection();
  });
  addEventListener("pageshow", renderSelection);
  document.addEventListener("keydown", (event) => {
    // The browser would press the form's first button, which is Confirm.
    if (event.key === "Enter" && event.target.form === selection && event.target.type === "checkbox") {
      event.preventDefault();
    }
  });

  const filters = document.querySelector("[data-filters]");
  filters.querySelector("[aria-controls]").addEventListener("click", ({ currentTarget: button }) => {
    const panel = document.getElementById("more-filters");
    panel.hidden = !panel.hidden;
    button.ariaExpanded = String(!panel.hidden);
    if (!panel.hidden) panel.querySelector("select").focus();
  });
  filters.addEventListener("formdata", ({ formData }) => {
    for (const [name, value] of [...formData]) if (!value) formData.delete(name); // Keeps the URL short.
  });

  // The list is not refreshed while rows are selected.
  const refreshTrigger = document.getElementById("refresh");
  const refreshList = () => selection.hidden && !document.hidden && refreshTrigger?.dispatchEvent(new Event("refresh"));
  refreshTrigger?.addEventListener("htmx:after:request", (event) => selection.hidden || event.preventDefault());
  for (const name of ["review:counts", "visibilitychange"]) document.addEventListener(name, refreshList);
  setInterval(refreshList, REFRESH_INTERVAL_MS);
})();
