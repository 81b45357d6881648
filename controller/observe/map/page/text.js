"use strict";
/* Numbers, times and names, as the page words them. */

const byName = new Intl.Collator("en", { numeric: true }).compare;
const digits = n => n.toLocaleString("en");
const roughly = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const count = (n, one, many = one + "s") => `${digits(n)} ${n === 1 ? one : many}`;
const capital = text => text[0].toUpperCase() + text.slice(1);
const joined = (parts, separator = " · ") => parts.filter(Boolean).join(separator);
const pkeyText = pkey => "0x" + pkey.toString(16).padStart(4, "0");

const CLOCK = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
const clockFormat = new Intl.DateTimeFormat("en", CLOCK);
const dayFormat = new Intl.DateTimeFormat("en", { weekday: "short", month: "short", day: "numeric", ...CLOCK });
const zonedFormat = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "long", hourCycle: "h23" });

/* Of milliseconds since 1970, in the reader's zone. Today's date is left out. */
function timeText(time) {
  return (new Date(time).toDateString() === new Date().toDateString() ? clockFormat : dayFormat).format(time);
}

const plainName = port => `${port.node.name}:${port.number}`;
const portName = port => plainName(port) + (port.label ? ` (${port.label})` : "");
const linkName = (from, to) => `${plainName(from)} → ${plainName(to)}`;
