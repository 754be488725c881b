// How threads start and end.
#include <semaphore.h>
#include <threads.h>

#include "tests/threads/common.h"

static pthread_key_t key;
static sem_t ready;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;

static void say(void* text) {
    puts(text);
}

static void* leave_early(void* result) {
    SHOW(pthread_getspecific(key) == NULL);
    pthread_setspecific(key, "the key's destructor");
    pthread_cleanup_push(say, "outer cleanup");
    pthread_cleanup_push(say, "inner cleanup");
    pthread_exit(result);
    pthread_cleanup_pop(0);
    pthread_cleanup_pop(0);
    return NULL;
}

static void* use_stack(void* size) {
    volatile char bytes[(long)size];
    for (long at = (long)size - 1; at >= 0; at -= 2048) {
        bytes[at] = 7;
    }
    return (void*)(long)bytes[(long)size - 1];
}

// The server's answer goes to pages that only the call's own frames have stepped over.
static void* read_into_stack(void* unused) {
    char bytes[60000];
    const int descriptor = open("shared", O_RDONLY);
    const long count = read(descriptor, bytes, sizeof bytes);
    close(descriptor);
    return (char*)unused + count + bytes[8192];
}

static void* find_stack(void* base) {
    return (void*)((char*)__builtin_frame_address(0) - (char*)base);
}

static void* report(void* unused) {
    sem_post(&ready);
    return unused;
}

static void unlock(void* own) {
    TELL(pthread_mutex_trylock(own));
    pthread_mutex_unlock(own);
}

static void* wait_to_be_cancelled(void* way) {
    sem_t empty;
    sem_init(&empty, 0, 0);
    pthread_mutex_lock(&mutex);
    pthread_cleanup_push(unlock, &mutex);
    const int descriptor = open("/dev/null", O_WRONLY);
    sem_post(&ready);
    for (;;) {
        switch ((long)way) {
        case 0:
            pthread_cond_wait(&never, &mutex);
            break;
        case 1:
            sleep(1000);
            break;
        case 2:
            sem_wait(&empty);
            break;
        case 3:
            if (write(descriptor, "x", 1) != 1) {
                abort();
            }
            break;
        default:
            pthread_testcancel();
        }
    }
    pthread_cleanup_pop(0);
    return NULL;
}

static void* refuse_cancellation(void* unused) {
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    pthread_cancel(pthread_self());
    SHOW(usleep(100));
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
    usleep(100);
    return unused;
}

static int negate(void* number) {
    return -*(int*)number;
}

static void* outlive(void* main_thread) {
    SHOW(join((pthread_t)main_thread));
    return NULL;
}

static void check_attributes(void) {
    static _Alignas(4096) char stack[65536];
    pthread_attr_t attributes;
    pthread_t thread = 0;
    pthread_attr_init(&attributes);
    TELL(pthread_attr_setstacksize(&attributes, 100));
    TELL(pthread_attr_setstack(&attributes, stack, sizeof stack));
    pthread_create(&thread, &attributes, find_stack, stack);
    SHOW((unsigned long)join(thread) < sizeof stack);

    // More than can exist at once.
    pthread_attr_init(&attributes);
    TELL(pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED));
    pthread_t unjoined[70];
    long failures = 0;
    for (int i = 0; i < 70; ++i) {
        failures += pthread_create(&thread, &attributes, report, NULL) != 0 || sem_wait(&ready);
        unjoined[i] = start(report, NULL);
        sem_wait(&ready);
    }
    for (int i = 0; i < 70; ++i) {
        failures += i % 2 == 0 ? join(unjoined[i]) : pthread_detach(unjoined[i]);
    }
    SHOW(failures);
}

// Ends the main thread.
void check_lifetimes(void) {
    sem_init(&ready, 0, 0);
    pthread_key_create(&key, say);
    pthread_setspecific(key, "the main thread's value");
    SHOW(join(start(leave_early, (void*)42)));
    TELL(pthread_join(pthread_self(), NULL));
    SHOW(join(start(use_stack, (void*)(1L << 20))));
    SHOW(join(start(read_into_stack, NULL)));
    check_attributes();

    for (long way = 0; way < 5; ++way) {
        const pthread_t thread = start(wait_to_be_cancelled, (void*)way);
        sem_wait(&ready);
        usleep(1000);
        pthread_cancel(thread);
        SHOW(join(thread) == (long)PTHREAD_CANCELED);
    }
    SHOW(join(start(refuse_cancellation, NULL)) == (long)PTHREAD_CANCELED);

    thrd_t thread = 0;
    int number = 5;
    SHOW(thrd_create(&thread, negate, &number) == thrd_success);
    SHOW(thrd_join(thread, &number) == thrd_success ? number : 0);

    start(outlive, (void*)pthread_self());
    pthread_exit((void*)9);
}
