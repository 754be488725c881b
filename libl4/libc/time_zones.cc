// newlib's strftime reads tm_gmtoff and tm_zone, but its conversions don't set them, so
// site_scons/newlib.py renames those. These are weak, since a program may bring its own of one.
#include <array>
#include <cstring>
#include <ctime>

extern "C" {
tm* __zoneless_gmtime_r(const time_t* moment, tm* fields);
tm* __zoneless_localtime_r(const time_t* moment, tm* fields);
time_t __zoneless_mktime(tm* fields);
void __tz_lock();
void __tz_unlock();
}

namespace {

// The room that newlib has for this in a struct _reent lacks the two fields.
tm shared_result;

// A copy that outlives a change of TZ, while there is room.
const char* lasting(const char* name) {
    static std::array<char, 512> names;
    char* place = names.data();
    for (; *place != '\0'; place += std::strlen(place) + 1) {
        if (std::strcmp(place, name) == 0) {
            return place;
        }
    }
    const std::size_t size = std::strlen(name) + 1;
    const auto room = static_cast<std::size_t>(names.end() - place);
    return size < room ? static_cast<char*>(std::memcpy(place, name, size)) : name;
}

void set_zone(tm& local, time_t moment) {
    tm utc{};
    __zoneless_gmtime_r(&moment, &utc);
    const long days = (local.tm_wday - utc.tm_wday + 10) % 7 - 3;
    const long minutes = (days * 24 + local.tm_hour - utc.tm_hour) * 60 + local.tm_min - utc.tm_min;
    local.tm_gmtoff = minutes * 60 + local.tm_sec - utc.tm_sec;
    local.tm_zone = lasting(_tzname[local.tm_isdst > 0 ? 1 : 0]);
}

} // namespace

extern "C" {

[[gnu::weak]] tm* gmtime_r(const time_t* moment, tm* fields) {
    fields->tm_gmtoff = 0;
    fields->tm_zone = "GMT";
    return __zoneless_gmtime_r(moment, fields);
}

[[gnu::weak]] tm* localtime_r(const time_t* moment, tm* fields) {
    __tz_lock();
    set_zone(*__zoneless_localtime_r(moment, fields), *moment);
    __tz_unlock();
    return fields;
}

[[gnu::weak]] time_t mktime(tm* fields) {
    tm result = *fields;
    result.tm_wday = -1; // Stays so only on failure, whereas -1 is also a time.
    __tz_lock();
    const time_t moment = __zoneless_mktime(&result);
    if (result.tm_wday >= 0) {
        set_zone(result, moment);
        *fields = result;
    }
    __tz_unlock();
    return moment;
}

[[gnu::weak]] tm* gmtime(const time_t* moment) {
    return gmtime_r(moment, &shared_result);
}

[[gnu::weak]] tm* localtime(const time_t* moment) {
    return localtime_r(moment, &shared_result);
}
}
