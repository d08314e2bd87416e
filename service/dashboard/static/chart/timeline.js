// Places rows and a forecast along the x axis, by their times where those can be drawn.

const GAP = 1.75; // a pause this many times the usual one is a gap; one lost reading makes 2
const LEAST_FILLED = 0.05; // of the axis, or else the gaps would squeeze the readings out of sight

const isStale = (row) => row.ignored === "stale";

/** The longest ordinary pause between these rows, and whether their times make an axis. */
function rhythm(rows) {
  const times = rows.filter((row) => !isStale(row)).map(({ t }) => t);
  const pauses = times.slice(1).map((time, i) => time - times[i]);
  const sorted = Float64Array.from(pauses.filter((pause) => pause > 0)).sort();
  const usual = sorted[Math.floor(0.9 * (sorted.length - 1))];
  const isOrderly =
    times.length > rows.length / 2 &&
    pauses.every((pause) => pause >= 0) &&
    usual * sorted.length >= LEAST_FILLED * (times.at(-1) - times[0]);
  return { usual, isOrderly };
}

/** The part of a forecast that the rows have not yet overtaken. */
function ahead(forecast, last, most) {
  const points = forecast.y.map((y, i) => ({
    isForecast: true,
    step: forecast.step + i + 1,
    t: forecast.t?.[i],
    y,
    lower: forecast.lower?.[i],
    upper: forecast.upper?.[i],
  }));
  return points.filter(({ step }) => step > last.step).slice(0, most);
}

/**
 * `points` are the rows, a mark in each gap and then `horizon` steps of any forecast, each with
 * its `x`. That is in seconds if `byTime`, and otherwise the step.
 */
export function timeline(rows, isTimed, forecast, horizon) {
  const { usual, isOrderly } = isTimed ? rhythm(rows) : {};
  const byTime = Boolean(isOrderly);
  const points = [];
  let latest = rows.find((row) => !isStale(row))?.t;
  const place = (row, time) => {
    const previous = points.at(-1)?.x ?? -Infinity;
    const x = byTime ? Math.max(time, previous) : row.step;
    if (time - latest > GAP * usual && !row.isForecast)
      points.push({ isGap: true, x: (previous + x) / 2, pause: time - latest });
    points.push({ ...row, x });
  };
  for (const row of rows) {
    // A stale row's own time lies behind, so it is drawn where it arrived.
    place(row, isStale(row) ? latest + usual / 4 : row.t);
    if (!isStale(row)) latest = row.t;
  }
  const present = points.at(-1);
  if (forecast)
    for (const point of ahead(forecast, present, horizon))
      place(point, point.t ?? latest + usual * (point.step - present.step));
  return { points, present, byTime };
}
