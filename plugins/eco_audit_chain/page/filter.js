const form = document.getElementById("filter");
const rows = [...document.querySelectorAll("#records tbody tr")];
const texts = rows.map((row) => row.textContent.toLowerCase());

function apply() {
  const words = form.text.value.toLowerCase().split(/\s+/);
  let shown = 0;
  rows.forEach((row, i) => {
    row.hidden = !(
      ["decision", "level"].every((name) => ["", row.dataset[name]].includes(form[name].value)) &&
      words.every((word) => texts[i].includes(word))
    );
    shown += !row.hidden;
  });
  form.shown.value = `${shown.toLocaleString("en")} shown`;
}

form.addEventListener("input", apply);
form.addEventListener("submit", (event) => event.preventDefault());
apply();
