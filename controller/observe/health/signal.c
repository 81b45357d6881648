#include "controller/observe/health/signal.h"

#include "schema/base/json.h"

static const char *const rate_names[BER_COUNT] = { "raw_ber", "effective_ber", "symbol_ber" };

/* One that is at its top has stopped counting. */
static double fec_counter(const struct fabric *fabric, uint32_t port, unsigned field)
{
	const uint8_t *counters = vendor_get(fabric, port, VENDOR_FEC_COUNTERS, 0);

	return counters && field_get(counters, field) != UINT32_MAX ? (double)field_get(counters, field) : NAN;
}

/* Each symbol or block that was counted had a wrong bit at least, so this is the least that the rate can have been. */
static double rate_by_fec(const struct fabric *fabric, uint32_t port, unsigned field, struct earlier_survey earlier)
{
	struct fabric before = *fabric;

	before.vendor = earlier.answers;
	double rise = fec_counter(fabric, port, field) - fec_counter(&before, port, field);
	double bits = link_rate_mbps(port_rate(fabric, port)) * 1e3 * (double)earlier.age_ms;

	return rise >= 0 && bits > 0 ? rise / bits : NAN;
}

struct port_signal signal_read(const struct fabric *fabric, uint32_t port, struct earlier_survey earlier)
{
	struct port_signal signal = { .celsius = port_module(fabric, port).celsius,
				      .corrected_symbols = fec_counter(fabric, port, FEC_CORRECTED_SYMBOLS),
				      .uncorrectable_blocks = fec_counter(fabric, port, FEC_UNCORRECTABLE_BLOCKS) };

	for (enum error_rate which = 0; which < BER_COUNT; which++)
		signal.rates[which] = port_error_rate(fabric, port, which);
	signal.rates[BER_RAW] = fmax(signal.rates[BER_RAW], rate_by_fec(fabric, port, FEC_CORRECTED_SYMBOLS, earlier));
	signal.rates[BER_EFFECTIVE] =
		fmax(signal.rates[BER_EFFECTIVE], rate_by_fec(fabric, port, FEC_UNCORRECTABLE_BLOCKS, earlier));
	return signal;
}

bool signal_has_rate(const struct port_signal *signal)
{
	return !isnan(signal->rates[BER_RAW]) || !isnan(signal->rates[BER_EFFECTIVE]) ||
	       !isnan(signal->rates[BER_SYMBOL]);
}

static double limit_of(const struct spec_limits *limits, enum error_rate which)
{
	const uint64_t all[BER_COUNT] = { limits->raw_ber, limits->effective_ber, limits->symbol_ber };

	return (double)all[which] * BER_UNIT;
}

struct signal_verdict signal_judge(const struct port_signal *signal, const struct spec_limits *limits)
{
	struct signal_verdict worst = { 0 };

	for (enum error_rate which = 0; which < BER_COUNT; which++) {
		/* Rounded, so that a rate at its limit is not over it. */
		double share = (float)(signal->rates[which] / limit_of(limits, which));

		if (limit_of(limits, which) > 0 && share > worst.share)
			worst = (struct signal_verdict){ share, which };
	}
	return worst;
}

const char *signal_evidence(struct arena *arena, const struct port_signal *signal, enum error_rate which,
			    const struct spec_limits *limits)
{
	return arena_printf(arena, "%s %.1e, limit %.1e", rate_names[which], signal->rates[which],
			    limit_of(limits, which));
}

void signal_describe(const struct port_signal *signal, size_t start, GString *out)
{
	for (enum error_rate which = 0; which < BER_COUNT; which++)
		if (signal->rates[which] > 0)
			g_string_append_printf(out, "%s%s %.1e", out->len > start ? ", " : "", rate_names[which],
					       signal->rates[which]);
	if (signal->uncorrectable_blocks > 0)
		g_string_append_printf(out, "%sfec_uncorrectable_blocks %.0f", out->len > start ? ", " : "",
				       signal->uncorrectable_blocks);
}

static json_t *count_or_null(double count)
{
	return isnan(count) ? json_null() : json_integer((json_int_t)count);
}

void signal_add_to_json(const struct port_signal *signal, json_t *port)
{
	for (enum error_rate which = 0; which < BER_COUNT; which++)
		json_object_set_new(port, rate_names[which], json_real_or_null(signal->rates[which]));
	json_object_set_new(port, "fec_corrected_symbols", count_or_null(signal->corrected_symbols));
	json_object_set_new(port, "fec_uncorrectable_blocks", count_or_null(signal->uncorrectable_blocks));
	json_object_set_new(port, "temperature_c", json_real_or_null(signal->celsius));
}

/* Port 0 stands for the chip. */
static void report_heat(const struct scope *scope, uint32_t port, double celsius, unsigned limit,
			struct findings *findings)
{
	g_autoptr(arena_t) arena = arena_new();
	struct finding finding = port_finding(arena, scope, port, FINDING_TEMPERATURE, SEVERITY_WARNING);
	const char *label = port_label_and_cable(arena, scope->fabric, port);

	findings_add(findings, finding, "the %s %s%s is at %.0f C, limit %u; check the fans and the air flow",
		     finding.port_number ? "cable in" : "chip of", finding.subject,
		     label ? arena_printf(arena, " (%s)", label) : "", ceil(celsius), limit);
}

size_t heat_check(const struct scope *scope, struct findings *findings)
{
	const struct fabric *fabric = scope->fabric;
	const struct spec_limits *limits = &scope->spec->health.limits;
	size_t known = 0;

	for (uint32_t p = 0; p < fabric->ports.count; p++) {
		bool is_chip = !fabric_port(fabric, p)->number;
		double celsius =
			is_chip ? node_temperature(fabric, port_node(fabric, p)) : port_module(fabric, p).celsius;
		unsigned limit = is_chip ? limits->chip_temperature : limits->cable_temperature;

		known += !isnan(celsius);
		if (limit && celsius > limit)
			report_heat(scope, p, celsius, limit, findings);
	}
	return known;
}
