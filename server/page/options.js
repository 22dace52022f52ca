// Options, from a form whose controls have their names, and as words of the command.

const controlsOf = (form) => [...form.elements].filter(({ name }) => name && name !== "format");

/** Shows the controls that the format takes, or whose label names it. */
export function showControls(form, formats, format) {
  for (const control of controlsOf(form)) {
    const label = control.closest("label");
    const named = label.dataset.formats?.split(" ");
    label.hidden = !(named ? named.includes(format) : formats.takes(format, control.name));
  }
}

export function optionsOf(form) {
  const options = {};
  for (const control of controlsOf(form)) {
    const isSet = control.type === "checkbox" ? control.checked : control.value !== "";
    if (isSet && !control.closest("label").hidden)
      options[control.name] = control.type === "checkbox" ? flagValue(control) : control.value;
  }
  return options;
}

const flagValue = (checkbox) => checkbox.getAttribute("value") ?? true;

const quoted = (word) =>
  /^[\p{L}\p{N}_./:=,+-]+$/u.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

function spelt(name, value) {
  if (value === true) return `--${name}`;
  // The only flag among the lists; after a space, its value would be taken for a file.
  return `--${name}${name === "from-header" ? "=" : " "}${quoted(value)}`;
}

export function commandOf({ source, target, options }) {
  const words = Object.entries(options).flatMap(([name, value]) =>
    [value].flat().map((each) => spelt(name, each)),
  );
  return ["into", quoted(source), quoted(target), ...words].join(" ");
}
