/* What the rules that write findings share. findings.c lists the rules. */
#ifndef EVLOG_SUMMARY_FINDINGS_H
#define EVLOG_SUMMARY_FINDINGS_H

#include "summary/sections.h"

struct draft {
    struct buffer sentence;
    struct link link; /* where a click on it leads in the page */
};

#define SAY(...) evlog_buffer_printf(&draft->sentence, __VA_ARGS__)
#define LEAD_TO(...) (draft->link = (struct link){.kind = __VA_ARGS__})

/* Names are cut, so that a sentence stays a sentence. */
#define NAME "%.80s"

/* ghc_findings.c has these. */
void find_collection(struct draft *draft, const struct report *report);
void find_growing_band(struct draft *draft, const struct report *report);

/* code_findings.c has the rules that name functions. */
void find_hot_functions(struct draft *draft, const struct report *report);
void find_loop_stall(struct draft *draft, const struct report *report);

/* It also has these, each of which ends another rule's sentence if the stacks say who it was. */
void say_who_held(struct draft *draft, const struct evlog_lock_summary *lock);
void say_who_allocated(struct draft *draft, const struct evlog_memory_summary *memory);
void say_what_failed(struct draft *draft, const struct evlog_call_summary *call);

/* hook_findings.c */
void find_hook_time(struct draft *draft, const struct report *report);

#endif
