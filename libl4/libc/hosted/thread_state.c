// The type information of std::thread::_State, which the task runtime defines without any.
extern const void* const plain_class[] asm("_ZTVN10__cxxabiv117__class_type_infoE");

const void* const thread_state[] asm("_ZTINSt6thread6_StateE") = {&plain_class[2],
                                                                  "NSt6thread6_StateE"};
