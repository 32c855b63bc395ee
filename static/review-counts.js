// The header's counts, and the alert for a new urgent case: in the page, in the document title and on the desktop.

(() => {
  const counts = document.getElementById("counts");
  const urgentAlert = document.getElementById("urgent-cue");
  const alertTemplate = document.getElementById("urgent-cue-content"); // Null unless the user reviews urgent cases.
  const title = document.title;
  const getStoredTimestamp = (name) => Number(sessionStorage.getItem(name));
  const getCountData = () => counts.querySelector("ul")?.dataset;
  let previousText = counts.textContent.trim();

  function markSeen() {
    const newest = Math.max(getCountData().newest, getStoredTimestamp("urgent-seen"));
    for (const name of ["urgent-seen", "urgent-notified"]) sessionStorage.setItem(name, newest);
  }

  function notifyDesktop(newest) {
    sessionStorage.setItem("urgent-notified", newest);
    if (window.Notification?.permission !== "granted") return;
    try {
      // The tag deduplicates notifications from several tabs.
      const body = "A possible suicide risk or threat is waiting.";
      new Notification("New urgent case", { body, tag: `urgent-${newest}` }).onclick = () => {
        focus();
        location.assign("/queue?lane=urgent");
      };
    } catch {
      // Android allows notifications only from a service worker. The page and the title still show the alert.
    }
  }

  function renderUrgentAlert() {
    if (!alertTemplate || !getCountData()) return;
    if (sessionStorage.getItem("urgent-seen") === null) markSeen();
    const { urgent, newest } = getCountData();
    const isNew = newest > getStoredTimestamp("urgent-seen");
    if (isNew !== urgentAlert.hasChildNodes()) urgentAlert.replaceChildren(...(isNew ? [alertTemplate.content.cloneNode(true)] : []));
    if (newest > getStoredTimestamp("urgent-notified")) notifyDesktop(newest);
    document.title = `${isNew ? "● New urgent case · " : ""}${urgent > 0 ? `(${urgent} urgent) ` : ""}${title}`;
  }

  // Show an error response once, not at every poll.
  counts.addEventListener("htmx:after:request", (event) => {
    const { status, headers } = event.detail.ctx.response;
    if (status >= 400 && counts.hasAttribute("data-stale") && !headers.has("HX-Refresh")) event.preventDefault();
  });

  // Mark stale counts, which would otherwise look like an idle queue.
  counts.addEventListener("htmx:finally:request", ({ detail: { ctx } }) => {
    const isLive = ctx.response?.status === 200;
    if (isLive && counts.hasAttribute("data-stale")) document.getElementById("notices").replaceChildren();
    counts.toggleAttribute("data-stale", !isLive);
    if (!isLive) {
      document.title = `Not updating · ${title}`;
      return;
    }
    document.title = title;
    renderUrgentAlert();
    if (previousText !== (previousText = counts.textContent.trim())) document.dispatchEvent(new Event("review:counts"));
  });

  urgentAlert.addEventListener("click", (event) => {
    if (!event.target.closest("[data-seen]")) return;
    markSeen();
    setTimeout(renderUrgentAlert); // The browser does not follow a link that is removed synchronously.
  });

  // Delete note drafts on sign-out.
  document.querySelector("[action='/sign-out']").addEventListener("submit", () => sessionStorage.clear());

  if (getCountData() && document.querySelector(".case[data-lane=urgent]")) markSeen();
  renderUrgentAlert();
})();
