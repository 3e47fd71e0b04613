/* Sees to it at each fork that the child will have a file, whatever rights it has by then. */
#ifndef EVLOG_WRITER_CHILDREN_H
#define EVLOG_WRITER_CHILDREN_H

/* Runs once, before any other use. */
void evlog_children_prepare(void);

/* Notes the rights and the root folder with which the trace's path has just been chosen. */
void evlog_children_note_open(void);

#endif
