// Keyboard shortcuts: a key clicks or focuses the visible element whose data-key lists it.

(() => {
  const FIELD_SELECTOR = "textarea, select, input:not([type=checkbox], [type=radio])";
  const getOpenPicker = () => document.querySelector(".picker[open]");

  function getShortcutKey(event) {
    // On a non-Latin keyboard layout, use the physical key.
    const latinKey = /^[ -~]$/.test(event.key) ? event.key : event.code.match(/^(?:Key|Digit)(.)$/)?.[1];
    return event.key.length === 1 && latinKey?.trim() ? latinKey.toLowerCase() : null;
  }

  function handleEscape(target) {
    const picker = getOpenPicker();
    if (picker) {
      picker.open = false;
      picker.querySelector("summary").focus();
    } else if (target.matches(FIELD_SELECTOR)) {
      target.blur();
    }
  }

  document.addEventListener("keydown", (event) => {
    if (event.isComposing || !event.key) return;
    if (event.key === "Escape") return handleEscape(event.target);
    if (event.target.matches(FIELD_SELECTOR)) return;
    if (event.repeat && event.key === "Enter") return event.preventDefault();
    if (event.ctrlKey || event.metaKey || event.altKey || document.documentElement.dataset.keys === "off") return;
    const key = getShortcutKey(event);
    if (!key) return;
    const scope = document.querySelector("dialog[open]") ?? getOpenPicker() ?? document;
    const target = [...scope.querySelectorAll("[data-key]")].find(
      (element) => element.dataset.key.split(" ").includes(key) && element.checkVisibility(),
    );
    if (!target) {
      if (scope === document) document.dispatchEvent(new CustomEvent("review:key", { detail: { key, event } }));
      return;
    }
    event.preventDefault();
    if (event.repeat) return;
    if (target.matches(`${FIELD_SELECTOR}, summary`)) target.focus();
    if (!target.matches(FIELD_SELECTOR)) target.click();
  });

  document.addEventListener("click", (event) => {
    if (event.target.closest("[data-help]")) document.getElementById("help").showModal();
    const picker = getOpenPicker();
    if (picker && !picker.contains(event.target)) picker.open = false;
  });

  document.addEventListener("focusin", (event) => {
    const picker = getOpenPicker();
    if (picker && !picker.contains(event.target) && event.target.matches(":focus-visible")) picker.open = false;
  });
})();
