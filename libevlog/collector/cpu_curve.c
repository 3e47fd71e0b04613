#include "collector/cpu_curve.h"

#include <float.h>

/* The kernel's figures for another process's thread lag by up to its own tick, often 4 ms. */
#define TOLERANCE_NS 6e6

void evlog_cpu_curve_restart(struct cpu_curve *curve)
{
    curve->start = curve->latest;
    curve->least_slope = -DBL_MAX;
    curve->most_slope = DBL_MAX;
}

static double slope_to(const struct cpu_curve *curve, struct cpu_sample sample, double shift_ns)
{
    return ((double)(sample.cpu_ns - curve->start.cpu_ns) + shift_ns) /
           (double)(sample.tick - curve->start.tick);
}

bool evlog_cpu_curve_add(struct cpu_curve *curve, struct cpu_sample sample)
{
    if (!curve->latest.tick) {
        curve->latest = sample;
        evlog_cpu_curve_restart(curve);
    }
    if (sample.tick <= curve->latest.tick)
        return false;

    double slope = slope_to(curve, sample, 0);
    bool bends = slope < curve->least_slope || slope > curve->most_slope;
    if (bends)
        evlog_cpu_curve_restart(curve);

    double least = slope_to(curve, sample, -TOLERANCE_NS),
           most = slope_to(curve, sample, TOLERANCE_NS);
    curve->least_slope = least > curve->least_slope ? least : curve->least_slope;
    curve->most_slope = most < curve->most_slope ? most : curve->most_slope;
    curve->latest = sample;
    return bends;
}
