// Renews the claim on the open case while the user is active, and releases it when the page closes.

(() => {
  const RENEW_INTERVAL_MS = 20_000;
  const statusElement = document.getElementById("claim");
  const { path, round } = statusElement.dataset;
  const csrf = document.querySelector("meta[name=csrf]").content;
  let until = statusElement.dataset.until;
  let lastActiveAt = Date.now();
  let canRetake = false;
  let isLeaving = false;

  function showStatus(message) {
    statusElement.className = message ? "notice warn" : "";
    if (statusElement.textContent !== message) statusElement.textContent = message;
  }

  async function renewClaim(retake) {
    if (isLeaving) return;
    canRetake = false;
    const idleMs = Date.now() - lastActiveAt;
    const body = new URLSearchParams({ csrf, retake, idle_seconds: idleMs / 1000 });
    // X-Background keeps an idle page from extending the session.
    const headers = { "HX-Request": "true", ...(idleMs >= RENEW_INTERVAL_MS && { "X-Background": "1" }) };
    const response = await fetch(`${path}/renew`, { method: "POST", body, headers }).catch(() => null);
    if (response?.status === 404) return location.reload(); // The post was erased, so remove its text.
    if (!response?.ok || isLeaving) return;
    const claimStatus = await response.json();
    until = claimStatus.until;
    canRetake = !until && !claimStatus.blocked_reason;
    if (claimStatus.blocked_reason) showStatus(`${claimStatus.blocked_reason} Skip to go on.`);
    else if (claimStatus.round !== Number(round)) showStatus("This case has changed since you opened it. Reload the page.");
    else showStatus(until ? "" : "This case went back to the queue while you were away. Carry on to take it again.");
  }

  for (const name of ["keydown", "pointerdown", "pointermove", "wheel"]) {
    addEventListener(name, () => {
      lastActiveAt = Date.now();
      if (canRetake) renewClaim(true);
    }, { passive: true, capture: true });
  }
  document.addEventListener("visibilitychange", () => {
    if (document.hidden) return;
    lastActiveAt = Date.now();
    renewClaim(true);
  });
  setInterval(renewClaim, RENEW_INTERVAL_MS, false);

  document.addEventListener("review:submitted", () => (isLeaving = true));
  addEventListener("pagehide", () => {
    if (until && !isLeaving) navigator.sendBeacon(`${path}/release`, new URLSearchParams({ csrf, until }));
  });
})();
