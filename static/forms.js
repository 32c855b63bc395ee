// Submits every form that htmx or a page script does not. A form is sent once per double click, and an error
// appears in the form, which keeps its input.

(() => {
  const PENDING_QUERY_KEY = "pending-query";
  const NO_RESPONSE_MESSAGE = "The server did not answer. What you typed is kept: try again.";

  function showError(form, notice) {
    notice.classList.add("form-error");
    (form.checkVisibility() ? form : document.getElementById("notices")).append(notice);
    notice.scrollIntoView({ block: "nearest" });
  }

  function createNotice(textContent) {
    return Object.assign(document.createElement("p"), { className: "notice bad", role: "alert", textContent });
  }

  function clearErrors() {
    for (const notice of document.querySelectorAll(".form-error")) notice.remove();
  }

  function navigateTo(url) {
    const isSamePage = url.pathname === location.pathname && url.search === location.search;
    location.assign(url);
    if (isSamePage && url.hash) location.reload(); // assign() only scrolls in this case.
  }

  async function saveDownload(response) {
    const href = URL.createObjectURL(await response.blob());
    const download = response.headers.get("Content-Disposition").match(/filename="(.*)"/)[1];
    Object.assign(document.createElement("a"), { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  // Show a page that is the direct response to a POST. Reloading it sends a GET, and so repeats nothing.
  function showPage(page, actionUrl) {
    const main = page.querySelector("main");
    const url = new URL(main.querySelector("[data-canonical-url]")?.dataset.canonicalUrl ?? actionUrl, location);
    if (url.pathname !== location.pathname) {
      history.replaceState({ ...history.state, needsReload: true }, "");
      history.pushState(history.state, "", url);
    }
    const loadedUrls = new Set(Array.from(document.styleSheets, (sheet) => sheet.href));
    for (const link of page.querySelectorAll("link[rel=stylesheet]")) {
      if (!loadedUrls.has(link.href)) document.head.append(link);
    }
    document.title = page.title;
    document.getElementById("notices").replaceChildren();
    document.querySelector("main").replaceWith(main);
    htmx.process(main);
    scrollTo(0, 0);
    (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
    (main.querySelector(".notice[role=alert]") ?? document.getElementById(url.hash.slice(1)))?.scrollIntoView({ block: "nearest" });
  }

  // Returns true if the browser is navigating to another page.
  async function postForm(form, submitter) {
    const actionUrl = new URL(submitter?.getAttribute("formaction") ?? form.getAttribute("action") ?? "", location);
    const data = new FormData(form, submitter);
    const body = form.enctype === "multipart/form-data" ? data : new URLSearchParams(data);
    const response = await fetch(actionUrl, { method: "POST", body, headers: { "X-Async-Form": "1" } });
    if (response.headers.has("Location")) {
      const url = new URL(response.headers.get("Location"), actionUrl);
      if (actionUrl.hash) url.hash ||= actionUrl.hash;
      navigateTo(url);
      return true;
    }
    if (response.headers.has("Content-Disposition")) {
      await saveDownload(response);
      return false;
    }
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (page.querySelector("main#main")) showPage(page, actionUrl);
    else showError(form, page.querySelector(".notice") ?? createNotice(NO_RESPONSE_MESSAGE)); // A proxy's error page.
    return false;
  }

  // A GET form navigates normally. If it leads to the error page, that page stores its message and goes back.
  function handleQueryError() {
    const query = JSON.parse(sessionStorage.getItem(PENDING_QUERY_KEY));
    sessionStorage.removeItem(PENDING_QUERY_KEY);
    if (!query) return;
    const message = document.querySelector("[data-error-message]")?.textContent;
    if (message && document.referrer === query.pageUrl) {
      sessionStorage.setItem(PENDING_QUERY_KEY, JSON.stringify({ ...query, message }));
      history.back();
    } else if (query.message && document.forms[query.formIndex]) {
      showError(document.forms[query.formIndex], createNotice(query.message));
    }
  }

  // This listens on `window`, so that it runs after every other listener.
  addEventListener("submit", async (event) => {
    const form = event.target;
    if (event.defaultPrevented || form.method === "dialog") return;
    clearErrors();
    if (form.method === "get") {
      const query = { pageUrl: location.href.split("#")[0], formIndex: [...document.forms].indexOf(form) };
      sessionStorage.setItem(PENDING_QUERY_KEY, JSON.stringify(query));
      return;
    }
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    try {
      if (await postForm(form, event.submitter)) return;
    } catch {
      showError(form, createNotice(NO_RESPONSE_MESSAGE));
    }
    form.ariaBusy = null;
  });

  document.addEventListener("click", (event) => {
    if (event.target.closest("a")) sessionStorage.removeItem(PENDING_QUERY_KEY);
    // The response may arrive between the two clicks of a double click. Boosted forms have their own cooldown.
    const button = event.target.closest("button");
    if (event.detail > 1 && button?.type === "submit" && !button.form?.hasAttribute("hx-boost")) event.preventDefault();
  });

  addEventListener("popstate", (event) => event.state?.needsReload && location.reload());
  addEventListener("pageshow", () => {
    for (const form of document.querySelectorAll("form[aria-busy]")) form.ariaBusy = null;
    handleQueryError();
  });
})();
