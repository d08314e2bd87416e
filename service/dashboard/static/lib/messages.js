// The service's errors, which speak to programmers, in words for someone at this page.

const TAKEN = "That name is taken. Choose another.";
const WORDS = {
  unauthorized: () => "The key is wrong",
  read_only: () => "This key can look, but not change anything",
  invalid_name: () =>
    "A name or a tag has up to 128 letters, digits and _ . : - and starts with a letter or a digit.",
  session_exists: () => TAKEN,
  config_conflict: () => TAKEN,
  // The only bodies that the page does not write itself are snapshot files.
  unreadable: () => "This file is not a snapshot. Choose one that was saved with Download.",
  invalid_snapshot: (message) => `This file cannot be used as a snapshot: ${message}`,
  invalid_config: (message) =>
    message.replace(/^(config\.|params\.)+/, "").replace(/: (Input|Value) should/, " should"),
  ...Object.fromEntries(
    ["store_unavailable", "replica_unavailable", "stopping"].map((code) => [
      code,
      () => "The service cannot get at its sessions just now",
    ]),
  ),
};

/** With a capital, unless it starts with a field's name. */
const sentence = (text) => text.replace(/^[a-z](?=[a-z]+ )/, (first) => first.toUpperCase());

export const explain = ({ code, message }) => sentence(WORDS[code]?.(message) ?? message);
