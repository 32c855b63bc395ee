// htmx submits the review forms. This script blocks accidental submissions, and keeps drafts of notes.

(() => {
  // Reading a post takes longer than this, so an earlier press was meant for the previous case.
  const COOLDOWN_MS = 500;
  const COOLDOWN_EXTENSION_MS = 250;
  let isPageReady = false;
  let cooldown = null;

  const getDraftKey = (field) => `draft:${field.dataset.draft}`;

  // data-no-cooldown marks Undo, and the buttons of a menu that must be opened first.
  function setButtonsDisabled(isDisabled) {
    for (const button of document.querySelectorAll("[data-review-form] button:not([data-no-cooldown])")) {
      button.ariaDisabled = isDisabled ? "true" : null;
    }
  }

  function startCooldown(durationMs) {
    const endsAt = Math.max(cooldown?.endsAt ?? 0, performance.now() + durationMs);
    clearTimeout(cooldown?.timer);
    setButtonsDisabled(true);
    const timer = setTimeout(() => {
      cooldown = null;
      setButtonsDisabled(false);
    }, endsAt - performance.now());
    cooldown = { endsAt, timer };
  }

  function showError(message) {
    const notice = Object.assign(document.createElement("p"), { className: "notice bad", role: "alert" });
    notice.textContent = message;
    document.getElementById("notices").replaceChildren(notice);
    return notice;
  }

  function checkSubmission(button) {
    if (!isPageReady) return false;
    if (cooldown && !button?.hasAttribute("data-no-cooldown")) {
      startCooldown(COOLDOWN_EXTENSION_MS);
      return false;
    }
    if (button?.hasAttribute("data-decides") && document.querySelector("[inert] #post-text")) {
      showError("Show the text before you decide, or skip this case.").toggleAttribute("data-reveal-prompt");
      return false;
    }
    return true;
  }

  document.addEventListener("submit", (event) => {
    if (!event.target.hasAttribute("data-review-form") || checkSubmission(event.submitter)) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  }, true);

  document.addEventListener("htmx:finally:request", ({ detail: { ctx } }) => {
    if (!ctx.sourceElement.hasAttribute("data-review-form")) return;
    const noteField = ctx.sourceElement.querySelector("[data-draft]");
    if (ctx.hx?.redirect) {
      isPageReady = false;
      if (noteField) sessionStorage.removeItem(getDraftKey(noteField));
      sessionStorage.setItem("has-submitted", "true");
      document.dispatchEvent(new Event("review:submitted"));
    } else if (!ctx.hx?.retarget) {
      showError("The server did not answer. What you typed is kept: try again."); // Or a proxy answered.
    } else if (ctx.response.status === 422) {
      noteField?.focus();
    }
  });

  document.addEventListener("input", ({ target }) => {
    if (target.dataset.draft) sessionStorage.setItem(getDraftKey(target), target.value);
  });

  document.addEventListener("DOMContentLoaded", () => {
    for (const field of document.querySelectorAll("[data-draft]")) {
      field.value ||= sessionStorage.getItem(getDraftKey(field)) ?? "";
    }
    const hasSubmitted = sessionStorage.getItem("has-submitted");
    sessionStorage.removeItem("has-submitted");
    if (document.querySelector(hasSubmitted ? "[data-decides], [name=outcome]" : "[data-cooldown]")) {
      startCooldown(COOLDOWN_MS);
    }
    htmx.process(document.body); // htmx would otherwise initialize the forms in a later task.
    isPageReady = true;
  });

  // A page from the back-forward cache has stale data, and its claim has been released.
  addEventListener("pageshow", (event) => event.persisted && location.reload());
})();
