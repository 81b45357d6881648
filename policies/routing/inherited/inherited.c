#include "policies/routing/inherited/internal.h"
#include "schema/base/text.h"

static const struct finding TAKEOVER = { .kind = FINDING_MANAGER, .severity = SEVERITY_WARNING, .subject = "takeover" };
static const char UNTOLD[] = "no master's SA has told the SLs of the paths";

static void warn_of_chosen_sls(const struct routing_job *job, const char *cause)
{
	findings_add(job->findings, TAKEOVER,
		     "%s, so fabctl chooses SLs on which the installed routes are sound. Connections that were made "
		     "under another manager keep theirs, and can deadlock together with new ones; restart them",
		     cause);
}

static void report_provenance(struct routing_job *job, const struct scheme *scheme, struct provenance provenance)
{
	uint64_t told = provenance.kept + provenance.unused;
	const char *of_all = arena_printf(job->arena, "of %s paths", text_count(told + provenance.untold).text);

	/* Routes that need only SL 0 are sound on any. */
	if (path_sls_span(scheme->path_sls) <= 1)
		return;
	if (provenance.unused && provenance.were_sound)
		findings_add(job->findings, TAKEOVER,
			     "%s %s get another SL than the master gave, to make room for multicast. Connections "
			     "on those keep the old one, and can deadlock until they reconnect",
			     text_count(provenance.unused).text, of_all);
	if (provenance.unused && !provenance.were_sound)
		warn_of_chosen_sls(
			job, "the SLs that the master gave close a credit loop, or need more lanes than there are");
	else if (told && provenance.untold)
		warn_of_chosen_sls(job, arena_printf(job->arena, "the master's SA has told the SLs of only %s %s",
						     text_count(told).text, of_all));
	else if (!told)
		warn_of_chosen_sls(job, UNTOLD);
	job->result->moves_path_sls |= !provenance.were_sound;
}

void inherited_take_over(struct routing_job *job, const struct installed *own, const struct record *past,
			 struct kept *kept)
{
	struct scheme *scheme = inherited_from_maps(job, own->scheme);
	struct installed installed = { job, scheme, own->root, own->tree, NULL };
	bool inherited = kept->draft && kept->draft->scheme != own->scheme;
	struct provenance provenance;
	struct kept theirs = { NULL, UINT64_MAX };

	if (!kept->moved && past && !job->request->given_sls)
		return;
	bool suits = !kept->moved && !inherited && scheme && inherited_is_own(job, scheme, own->scheme);

	if (scheme && !suits && inherited_find_sls(&installed, scheme, &provenance))
		theirs.draft = installed_keep(&installed, &theirs.moved);
	if (theirs.draft && (!theirs.moved || (!past && (theirs.moved < kept->moved || provenance.were_sound)))) {
		*kept = theirs;
		report_provenance(job, scheme, provenance);
	} else if (!past && !kept->moved && own->scheme->pair_sl && !(suits && job->request->given_sls)) {
		warn_of_chosen_sls(job, job->request->given_sls ? "the file leaves no room for the master's path SLs"
								: UNTOLD);
	}
}
