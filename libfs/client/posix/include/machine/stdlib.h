// What <stdlib.h> has beyond newlib's.
#pragma once

#if __BSD_VISIBLE
__BEGIN_DECLS
int clearenv(void);
const char* getprogname(void);
void setprogname(const char* name);
__END_DECLS
#endif

#if __GNU_VISIBLE
__BEGIN_DECLS
char* canonicalize_file_name(const char* path);
char* secure_getenv(const char* name);
__END_DECLS
#endif
