//     jobs once|twice FOLDER JOB...
//
// Times whole jobs in FOLDER, which must hold nothing of value. The jobs always run in one order,
// up to the last that is named, so a job meets the same state whichever others are asked for.
//
// The output is the line `ticks_per_ms N`, then `JOB TICKS` for each that is named, in that order.
// Nothing is checked, printed or calibrated until the last job has been timed.
#include <stdio.h>
#include <string.h>

#include "apps/bench/jobs/jobs.h"
#include "apps/bench/portable/clock.h"
#include "apps/bench/turns.h"

const char program_name[] = "jobs";
const char* current_case = "usage";

typedef struct {
    const Job* job;
    bool named;
    Ticks duration;
} Step;

static Step steps[64];
static size_t step_count;

static void add_steps(const JobList* list) {
    list->name_files();
    for (const Job* job = list->jobs; job->name; ++job) {
        steps[step_count++].job = job;
    }
}

// Gives how many steps have to run for it.
static size_t ask_for(const char* name) {
    current_case = name;
    for (size_t index = 0; index < step_count; ++index) {
        if (strcmp(steps[index].job->name, name) == 0) {
            steps[index].named = true;
            return index + 1;
        }
    }
    fail("no such job");
}

static void prepare(const Job* job) {
    current_case = job->name;
    if (job->prepare) {
        job->prepare();
    }
}

static void time_step(Step* step) {
    prepare(step->job);
    MARK(mark_discard);
    const Ticks start = start_timing();
    step->job->run();
    step->duration = ticks_since(start);
    if (step->named) {
        MARK(mark_result);
    }
}

// The timed jobs saw only counts and sizes, and some undid what others wrote. So with `twice` they
// all run again, with every byte compared.
static void repeat_and_compare(size_t count) {
    for (size_t index = 0; index < count; ++index) {
        prepare(steps[index].job);
        steps[index].job->run();
        check_changes();
    }
    remove_everything();
}

int main(int count, char** arguments) {
    const bool twice = count > 1 && strcmp(arguments[1], "twice") == 0;
    require(count > 3 && (twice || strcmp(arguments[1], "once") == 0),
            "jobs once|twice FOLDER JOB...");
    const bool for_table = wait_for_turn();
    start_ledger(strcmp(arguments[2], "/") == 0 ? "" : arguments[2]);
    add_steps(&core_jobs);
    add_steps(&further_jobs);
    size_t needed = 0;
    for (int index = 3; index < count; ++index) {
        const size_t end = ask_for(arguments[index]);
        needed = end > needed ? end : needed;
    }
    for (size_t index = 0; index < needed; ++index) {
        time_step(&steps[index]);
    }
    current_case = "what the jobs left";
    check_changes();
    remove_everything();
    if (twice) {
        repeat_and_compare(needed);
    }
    if (!for_table) {
        printf("ticks_per_ms %lu\n", ticks_per_millisecond());
    }
    for (const Step* step = steps; step < steps + needed; ++step) {
        if (step->named && for_table) {
            hand_in(step->duration);
        } else if (step->named) {
            printf("%s %lu\n", step->job->name, step->duration);
        }
    }
}
