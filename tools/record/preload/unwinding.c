/*
 * A cancellation or an exception that passes through a wrapper has to run the wrapper's clean-up,
 * for which the compiler calls two functions of the unwinder. Linking libgcc_s for them would load
 * it into every process. So the linker sends those calls here, and they go on to the unwinder that
 * is at work.
 */
#include "modules.h"

#include <unwind.h>

typedef _Unwind_Reason_Code personality(int version, _Unwind_Action actions,
                                        _Unwind_Exception_Class kind,
                                        struct _Unwind_Exception *exception,
                                        struct _Unwind_Context *context);

personality __wrap___gcc_personality_v0;
void __wrap__Unwind_Resume(struct _Unwind_Exception *exception);

static PER_THREAD void (*resume)(struct _Unwind_Exception *);

/* With an unwinder that exports neither function, the clean-up is left out. */
_Unwind_Reason_Code __wrap___gcc_personality_v0(int version, _Unwind_Action actions,
                                                _Unwind_Exception_Class kind,
                                                struct _Unwind_Exception *exception,
                                                struct _Unwind_Context *context)
{
    const struct link_map *unwinder = module_of(__builtin_return_address(0));
    personality *real = (personality *)find_export(unwinder, "__gcc_personality_v0");

    resume = (__typeof__(resume))find_export(unwinder, "_Unwind_Resume");
    return real && resume ? real(version, actions, kind, exception, context) : _URC_CONTINUE_UNWIND;
}

void __wrap__Unwind_Resume(struct _Unwind_Exception *exception)
{
    resume(exception);
}
