// For the guest alone. Each takes a lock on a file first, which the next program must find free.
#include <sys/file.h>

#include "tests/threads/common.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void* block(void* unused) {
    pthread_mutex_lock(&mutex);
    return unused;
}

static void* spin(void* unused) {
    while (*(void* volatile*)&unused == NULL) {
    }
    return unused;
}

static void* overflow(void* above) { // NOLINT(misc-no-recursion)
    volatile char frame[60000];
    frame[0] = above != NULL;
    return frame[0] == 2 ? NULL : (char*)overflow((void*)frame) + frame[0];
}

static void leave(int signal) {
    _exit(signal == SIGALRM ? 0 : 1);
}

int misbehave(const char* how) {
    pthread_t thread = 0;
    pthread_mutex_lock(&mutex);
    if (flock(open("lock", O_RDWR | O_CREAT, 0666), LOCK_EX | LOCK_NB) != 0) {
        perror("lock");
    } else if (strcmp(how, "greed") == 0) {
        int count = 0;
        for (; pthread_create(&thread, NULL, block, NULL) == 0; ++count) {
        }
        printf("%d, then %s\n", count, strerror(pthread_create(&thread, NULL, block, NULL)));
    } else if (strcmp(how, "overflow") == 0) {
        join(start(overflow, NULL));
    } else if (strcmp(how, "exit") == 0) {
        start(spin, NULL);
        usleep(2000);
        printf("flushed at exit\n");
    } else {
        signal(SIGALRM, strcmp(how, "deadlock") == 0 ? leave : SIG_DFL);
        start(spin, NULL);
        set_timer(5000, 0);
        block(NULL);
    }
    return 0;
}
