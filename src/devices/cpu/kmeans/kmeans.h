/* k-means on the CPU. Each file here uses only those below it:
 *
 *     kmeans      the table: plans a clustering's memory, and shares a batch among the threads
 *     assign      takes blocks of points to their centres, past those that bounds settle
 *     contest     finds their nearest centres with byte codes
 *     plain       or in f64 tiles, or down a tree
 *     means       lists the clusters' members, and moves the centres
 *     points      checks, gathers and measures points
 *     clustering  what they all share */
#ifndef KW_DEVICES_CPU_KMEANS_KMEANS_H
#define KW_DEVICES_CPU_KMEANS_KMEANS_H

#include "devices/kmeans.h"

extern const kw_kmeans_table kw_cpu_kmeans;

#endif
