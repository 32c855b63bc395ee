// Scrolls a long post to its strongest highlight, and cycles through the other highlights.

(() => {
  const toolbar = document.getElementById("long-post");
  const getPostText = () => document.getElementById("post-text");
  let hasAutoScrolled = false;
  let currentHighlight = null;

  function scrollToHighlight(highlight) {
    currentHighlight?.classList.remove("current");
    currentHighlight = highlight;
    getPostText().scrollTop = highlight.offsetTop - getPostText().clientHeight / 2;
  }

  function updateScrollPosition() {
    if (getPostText().scrollHeight > getPostText().clientHeight) toolbar.hidden = false;
    const strongest = getPostText().querySelector("[data-strongest]");
    toolbar.querySelector("[data-next-highlight]").hidden = !strongest;
    // Do not scroll if the highlights arrive after the user has scrolled.
    if (!strongest || hasAutoScrolled || getPostText().scrollTop > 0) return;
    hasAutoScrolled = true;
    scrollToHighlight(strongest);
    if (!toolbar.hidden) strongest.scrollIntoView({ block: "nearest" }); // It may be below a small viewport.
    if (getPostText().scrollTop > 0) toolbar.firstElementChild.textContent = "A long post, opened at its strongest passage.";
  }

  toolbar.querySelector("[data-next-highlight]").addEventListener("click", () => {
    const highlights = [...getPostText().querySelectorAll("mark")];
    scrollToHighlight(highlights[(highlights.indexOf(currentHighlight) + 1) % highlights.length]);
    currentHighlight.classList.add("current");
    currentHighlight.scrollIntoView({ block: "nearest" });
  });
  toolbar.querySelector("[data-expand]").addEventListener("click", ({ currentTarget: button }) => {
    button.ariaPressed = String(button.ariaPressed !== "true");
  });

  document.addEventListener("htmx:after:swap", updateScrollPosition);
  updateScrollPosition();
})();
