// The filter on Findings: hide each card that does not match, and each group left empty.
function filterClaims(form) {
  const { words, verdict, asked } = form.elements;
  let shown = 0;
  for (const card of document.querySelectorAll(".so-group .so-claim")) {
    const matches =
      card.textContent.toLowerCase().includes(words.value.trim().toLowerCase()) &&
      ["", card.dataset.verdict].includes(verdict.value) &&
      ["", card.dataset.askedBy].includes(asked.value);
    card.hidden = !matches;
    shown += matches;
  }
  for (const group of document.querySelectorAll(".so-group")) {
    group.hidden = !group.querySelector(".so-claim:not([hidden])");
  }
  form.elements.count.value = `${shown} shown`;
}

// A figure that has to shrink to fit gets a button, which shows it at full size in a scroller.
function addZoom(image) {
  const frame = document.createElement("div");
  const button = document.createElement("button");
  frame.className = "so-zoom";
  button.className = "so-zoom-button";
  button.textContent = "Enlarge";
  image.replaceWith(frame);
  frame.append(image);
  frame.after(button);
  button.onclick = image.onclick = () => {
    if (button.offsetParent) {
      button.textContent = frame.classList.toggle("so-enlarged") ? "Fit to the page" : "Enlarge";
    }
  };
}

document.addEventListener("DOMContentLoaded", () => {
  document.querySelectorAll("article img:not(.so-answer img)").forEach(addZoom);
  document.addEventListener("click", (event) => {
    // On a phone the contents are a drawer, which would stay over the section that was chosen.
    event.target.closest("dialog a[href*='#']")?.closest("dialog").close();
    // A link to a card must not lead to one that the filter hides.
    const form = document.querySelector(".so-filter");
    if (form && event.target.closest(".so-scorecard a")) {
      form.reset();
      filterClaims(form);
    }
  });
});
