// Numbers as people read them.

export const NOTHING = "–";
const MOST_DIGITS = 15; // all that a float64 is sure of

function formatter(options) {
  const { format } = new Intl.NumberFormat("en", { signDisplay: "negative", ...options });
  return (value) => (value == null ? NOTHING : format(value));
}

const exponent = (value) => Math.floor(Math.log10(Math.abs(value)));
const scientific = (digits) =>
  formatter({ notation: "scientific", maximumSignificantDigits: digits });

export const count = formatter({ maximumFractionDigits: 0 });
export const compact = formatter({ notation: "compact", maximumFractionDigits: 1 });
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

const plain = formatter({
  maximumSignificantDigits: 4,
  maximumFractionDigits: 0,
  roundingPriority: "morePrecision",
});
const extreme = scientific(4);

/** Four digits of a value in any units. */
export const quantity = (value) =>
  (value && (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e10) ? extreme : plain)(value);

export const percent = (share) =>
  share == null ? NOTHING : `${quantity(Math.round(100 * share) || 0)}%`;

/** A formatter that tells apart values `resolution` apart, within a range. */
export function resolving(resolution, [low, high]) {
  const [first, last] = [exponent(Math.max(-low, high)), exponent(resolution)];
  const digits = Math.min(MOST_DIGITS, Math.max(1, first - last + 1));
  const decimals = Math.max(0, digits - first - 1);
  const far = scientific(Math.max(4, digits));
  if (first < -4 || first >= MOST_DIGITS) return (value) => (value === 0 ? "0" : far(value));
  const near = formatter({ minimumFractionDigits: decimals, maximumFractionDigits: decimals });
  return (value) => (Math.abs(value) >= 10 ** MOST_DIGITS ? far : near)(value);
}
