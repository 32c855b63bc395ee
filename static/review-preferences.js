// Preferences of this browser: keyboard shortcuts, desktop notifications, and revealing blurred text.

(() => {
  const queryAll = (selector) => document.querySelectorAll(selector);

  function renderShortcutState() {
    const isEnabled = localStorage.getItem("shortcuts") !== "off";
    document.documentElement.dataset.keys = isEnabled ? "on" : "off";
    for (const checkbox of queryAll("[data-shortcuts]")) checkbox.checked = isEnabled;
    for (const element of queryAll("[data-key]")) element.ariaKeyShortcuts = isEnabled ? element.dataset.key : null;
  }

  function renderPermissionState() {
    const permission = window.Notification?.permission ?? "denied";
    for (const element of queryAll("[data-permission]")) element.hidden = element.dataset.permission !== permission;
  }

  function setRevealed(shouldReveal) {
    document.documentElement.toggleAttribute("data-revealed", shouldReveal);
    for (const element of queryAll("[data-blurred]")) {
      element.ariaHidden = String(!shouldReveal);
      if (element.querySelector("#post-text")) element.inert = !shouldReveal;
    }
    document.querySelector("#notices [data-reveal-prompt]")?.remove();
    for (const title of queryAll("[data-reveal] > span")) title.textContent = shouldReveal ? "Blur text" : "Show text";
  }
  const isRevealed = () => document.documentElement.hasAttribute("data-revealed");

  document.addEventListener("change", (event) => {
    if (!event.target.matches("[data-shortcuts]")) return;
    localStorage.setItem("shortcuts", event.target.checked ? "on" : "off");
    renderShortcutState();
  });
  document.addEventListener("click", (event) => {
    if (event.target.closest("[data-reveal]")) setRevealed(!isRevealed());
    if (event.target.closest("button[data-permission]")) Notification.requestPermission().then(renderPermissionState);
  });
  document.addEventListener("htmx:after:swap", () => isRevealed() && setRevealed(true));
  addEventListener("storage", renderShortcutState);
  renderShortcutState();
  renderPermissionState();
})();
