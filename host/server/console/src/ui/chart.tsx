// Lines over time.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { timeOfDay } from "../format";
import type { Tone } from "./basics";

export interface Series {
  name: string;
  tone: Tone;
  /** One for each time, or `null` where there is none. */
  values: (number | null)[];
}

interface ChartProps {
  times: string[];
  series: Series[];
  format: (value: number) => string;
}

/** The least of 1, 2, 4, 6 and 10 times a power of ten that is above a value. */
function ceiling(value: number): number {
  const power = 10 ** Math.floor(Math.log10(value || 1));
  return power * ([1, 2, 4, 6].find((step) => step * power >= value) ?? 10);
}

export function Chart({ times, series, format }: ChartProps): JSX.Element {
  const [pointed, setPointed] = useState<number>();
  const last = times.length - 1;
  const top = ceiling(Math.max(0, ...series.flatMap((it) => it.values.map((value) => value ?? 0))));
  const x = (index: number): number => (index / Math.max(last, 1)) * 100;
  const line = ({ values }: Series): string =>
    values
      .map((value, at) => {
        const point = `${x(at)} ${100 - ((value ?? 0) / top) * 100}`;
        // A point with no neighbour is a line of no length, which shows as a dot.
        return value === null ? "" : values[at - 1] == null ? `M${point}h0` : `L${point}`;
      })
      .join("");
  const reading = ({ values }: Series): string => {
    const value = pointed === undefined ? values.findLast((it) => it !== null) : values[pointed];
    return value == null ? "–" : format(value);
  };
  const point = (event: PointerEvent): void => {
    const { left, width } = (event.currentTarget as Element).getBoundingClientRect();
    setPointed(Math.max(0, Math.min(last, Math.round(((event.clientX - left) / width) * last))));
  };
  const [first, middle, end] = [0, Math.round(last / 2), last].map((at) => times[at]);
  const unit = Date.parse(end ?? "") - Date.parse(first ?? "") > 600_000 ? "minutes" : "seconds";
  const peaks = series.map((it) => `${it.name} peaks at ${format(Math.max(0, ...it.values.map(Number)))}`);
  return (
    <figure class="chart">
      <figcaption>
        {series.map((it) => (
          <span key={it.name} class={it.tone}>
            {it.name} <strong>{reading(it)}</strong>
          </span>
        ))}
        {pointed !== undefined && <time>{timeOfDay(times[pointed] ?? "", "seconds")}</time>}
      </figcaption>
      <div class="scale" aria-hidden>
        {[1, 0.5, 0].map((share) => (
          <span key={share}>{format(top * share)}</span>
        ))}
      </div>
      <svg
        viewBox="0 0 100 100"
        preserveAspectRatio="none"
        role="img"
        aria-label={peaks.join(". ")}
        onPointerMove={point}
        onPointerLeave={() => setPointed(undefined)}
      >
        <path class="grid" d={`M0 0H100M0 50H100M0 100H100${pointed === undefined ? "" : `M${x(pointed)} 0V100`}`} />
        {series.map((it) => (
          <path key={it.name} class={it.tone} d={line(it)} />
        ))}
      </svg>
      <div class="axis" aria-hidden>
        {[first, middle, end].map((time) => time && <span key={time}>{timeOfDay(time, unit)}</span>)}
      </div>
    </figure>
  );
}
