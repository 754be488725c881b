//     jobs [digits] once|twice|only|check FOLDER JOB...
//
// Times whole jobs in FOLDER, which must hold nothing of value. The jobs always run in one order,
// up to the last that is named, so a job meets the same state whichever others are asked for.
//
// The output is the line `ticks_per_ms N`, then `JOB TICKS` for each that is named, in that order.
// Nothing is checked, printed or calibrated until the last job has been timed.
//
// `only` and `check` are for a user's stack, which may refuse some jobs. They make FOLDER, run no
// job that isn't named, and remove nothing. `check` compares every byte after each job and then
// prints its line, so the first job without one is that which failed. Its times mean nothing.
#include <stdio.h>
#include <string.h>

#include "apps/bench/jobs/jobs.h"
#include "apps/bench/portable/clock.h"
#include "apps/bench/portable/parents.h"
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

static void print_rate(void) {
    printf("ticks_per_ms %lu\n", ticks_per_millisecond());
}

static void print_step(const Step* step) {
    printf("%s %lu\n", step->job->name, step->duration);
}

static void run_all(size_t needed, bool twice, bool for_table) {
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
        print_rate();
    }
    for (const Step* step = steps; step < steps + needed; ++step) {
        if (step->named) {
            for_table ? hand_in(step->duration) : print_step(step);
        }
    }
}

static void run_only_named(char* folder, bool checks_each) {
    current_case = "set-up";
    make_parents(folder);
    require_success(mkdir(folder, 0755) == 0, "can't make a folder");
    if (checks_each) {
        print_rate();
        comparing = true;
    }
    for (Step* step = steps; step < steps + step_count; ++step) {
        if (step->named) {
            time_step(step);
        }
        if (step->named && checks_each) {
            check_changes();
            print_step(step);
        }
    }
    if (checks_each) {
        return;
    }
    current_case = "what the jobs left";
    check_changes();
    print_rate();
    for (const Step* step = steps; step < steps + step_count; ++step) {
        if (step->named) {
            print_step(step);
        }
    }
}

int main(int count, char** arguments) {
    const bool digits = count > 1 && strcmp(arguments[1], "digits") == 0;
    count -= digits;
    arguments += digits;
    const char* manner = count > 3 ? arguments[1] : "";
    const bool twice = strcmp(manner, "twice") == 0;
    const bool checks_each = strcmp(manner, "check") == 0;
    const bool only_named = checks_each || strcmp(manner, "only") == 0;
    require(twice || only_named || strcmp(manner, "once") == 0,
            "jobs [digits] once|twice|only|check FOLDER JOB...");
    const bool for_table = !only_named && wait_for_turn();
    start_ledger(strcmp(arguments[2], "/") == 0 ? "" : arguments[2], digits);
    add_steps(&core_jobs);
    add_steps(&further_jobs);
    size_t needed = 0;
    for (int index = 3; index < count; ++index) {
        const size_t end = ask_for(arguments[index]);
        needed = end > needed ? end : needed;
    }
    only_named ? run_only_named(arguments[2], checks_each) : run_all(needed, twice, for_table);
}
