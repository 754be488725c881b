// Every app acts as root, who is the only user, and whose group is the only group. newlib's
// functions would look for /etc/passwd and utmp on the app's volume.
#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "libfs/client/posix/errors.h"

namespace {

char* text(const char* constant) {
    return const_cast<char*>(constant);
}

bool is_root(const char* name) {
    return std::strcmp(name, "root") == 0;
}

// Null unless it was `wanted`. The strings are constants, so the caller's buffer is never needed.
passwd* fill(bool wanted, passwd* user) {
    *user = {.pw_name = text("root"),
             .pw_passwd = text("*"),
             .pw_comment = text(""),
             .pw_gecos = text("root"),
             .pw_dir = text("/"),
             .pw_shell = text("")};
    return wanted ? user : nullptr;
}

group* fill(bool wanted, group* entry) {
    static char* no_members = nullptr;
    *entry = {.gr_name = text("root"), .gr_passwd = text("*"), .gr_mem = &no_members};
    return wanted ? entry : nullptr;
}

passwd shared_user;
group shared_group;
bool user_was_listed = false;
bool group_was_listed = false;

// To seem to give up root's rights, and keep them, would be worse than to fail.
int stay_root(bool would_stay) {
    return would_stay ? 0 : posix::set_errno(EPERM);
}

bool keeps_root(uid_t id) {
    return id == 0 || id == static_cast<uid_t>(-1);
}

} // namespace

extern "C" {

// clang-format off
uid_t getuid() { return 0; }
uid_t geteuid() { return 0; }
gid_t getgid() { return 0; }
gid_t getegid() { return 0; }
int issetugid() { return 0; }
char* getlogin() { return text("root"); }

int setuid(uid_t user) { return stay_root(user == 0); }
int seteuid(uid_t user) { return stay_root(user == 0); }
int setgid(gid_t group) { return stay_root(group == 0); }
int setegid(gid_t group) { return stay_root(group == 0); }
int setreuid(uid_t real, uid_t acting) { return stay_root(keeps_root(real) && keeps_root(acting)); }
int setregid(gid_t real, gid_t acting) { return stay_root(keeps_root(real) && keeps_root(acting)); }

passwd* getpwuid(uid_t id) { return fill(id == 0, &shared_user); }
passwd* getpwnam(const char* name) { return fill(is_root(name), &shared_user); }
passwd* getpwent() { return fill(!std::exchange(user_was_listed, true), &shared_user); }
void setpwent() { user_was_listed = false; }
void endpwent() { user_was_listed = false; }

group* getgrgid(gid_t id) { return fill(id == 0, &shared_group); }
group* getgrnam(const char* name) { return fill(is_root(name), &shared_group); }
group* getgrent() { return fill(!std::exchange(group_was_listed, true), &shared_group); }
void setgrent() { group_was_listed = false; }
void endgrent() { group_was_listed = false; }
// clang-format on

int getlogin_r(char* name, size_t size) {
    return strlcpy(name, getlogin(), size) < size ? 0 : ERANGE;
}

int getpwuid_r(uid_t id, passwd* user, char* /*buffer*/, size_t /*size*/, passwd** found) {
    *found = fill(id == 0, user);
    return 0;
}

int getpwnam_r(const char* name, passwd* user, char* /*buffer*/, size_t /*size*/, passwd** found) {
    *found = fill(is_root(name), user);
    return 0;
}

int getgrgid_r(gid_t id, group* entry, char* /*buffer*/, size_t /*size*/, group** found) {
    *found = fill(id == 0, entry);
    return 0;
}

int getgrnam_r(const char* name, group* entry, char* /*buffer*/, size_t /*size*/, group** found) {
    *found = fill(is_root(name), entry);
    return 0;
}

int getgroups(int size, gid_t* groups) {
    if (size < 0) {
        return posix::set_errno(EINVAL);
    }
    std::fill_n(groups, std::min(size, 1), 0);
    return 1;
}

int setgroups(int count, const gid_t* groups) {
    return stay_root(count == 1 && groups[0] == 0);
}

int initgroups(const char* /*user*/, gid_t group) {
    return stay_root(group == 0);
}
}
