/* The report as one JSON object. */
#ifndef EVLOG_SUMMARY_JSON_REPORT_H
#define EVLOG_SUMMARY_JSON_REPORT_H

#include "common/json.h"
#include "summary/report.h"

/* Writes the object as the next value. */
void render_json(struct json *json, const struct report *report);

#endif
