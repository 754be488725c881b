// The operations of idl/calls.idl, as access, a view and kit layers judge them by their effects.
// test_effects.py has the stack: a view of a POSIX volume, and beneath it of FAT and of layers.
#include <task/task.h>

#include "tests/libfs/guest/harness.h"

using namespace harness;
using namespace protocol;
using fs::Handle;

namespace {

template <typename Body>
auto between(std::string_view path, std::string_view new_path) {
    return root().ask(path, root(), new_path, Body{});
}

auto symlink(std::string_view target, std::string_view path) {
    return root().ask(path, call::MakeNode{.kind = kind_symbolic_link, .target = target});
}

auto chmod(const Handle& file) {
    return file.ask(call::SetAttributes{field_mode, {.mode = 0700}});
}

Handle open(std::string_view path, fs::Rights rights = fs::all_rights) {
    return must(root().open(path, rights)).handle;
}

} // namespace

CASE(each_volume_of_a_view_has_its_own_rule_for_spellings) {
    refused(root().make_directory("PUBLIC"), Error::access_denied);
    create("public/a.txt", 1);
    create("public/A.TXT", 2);
    expect(must(root().status("public/a.txt")).size == 1);
    create("public/b.KEY", 1);
    for (const char* path :
         {"public/b.key", "fat/b.key", "fat/B.KEY", "fat/b.Key.", "fat/Secret"}) {
        refused(root().open(path, fs::all_rights, open_create), Error::access_denied);
    }
    create("fat/Other", 1);
    expect(must(root().lookup("fat/OTHER")).canonical == "fat/Other");
    refused(root().status("FAT/Other"), Error::not_found);
}

CASE(a_hard_link_gives_no_right_that_the_old_name_lacks) {
    must(root().make_directory("public/drop"));
    must(root().open("public/drop/ballot", fs::write_rights, open_create));
    refused(between<call::Link>("public/drop/ballot", "public/ballot"), Error::access_denied);
    must(between<call::Link>("public/drop/ballot", "public/drop/again"));
    must(between<call::Link>("public/a.txt", "public/drop/a"));
    refused(between<call::Link>("frozen/a.txt", "public/thawed"), Error::cross_device);
    refused(between<call::Link>("public/a.txt", "frozen/b"), Error::read_only);
    refused(between<call::Link>("public/a.txt", "fat/a"), Error::cross_device);
}

CASE(a_hard_link_takes_no_file_from_under_a_lock) {
    must(root().make_directory("public/db"));
    create("public/db/one", 1);
    refused(between<call::Link>("public/db/one", "public/one"), Error::access_denied);
    must(between<call::Link>("public/db/one", "public/db/two"));
}

CASE(an_exchange_is_judged_as_both_moves) {
    refused(between<call::Exchange>("public/a.txt", "public/drop/ballot"), Error::access_denied);
    refused(between<call::Exchange>("public/drop/ballot", "public/a.txt"), Error::access_denied);
    refused(between<call::RenameToNew>("public/drop/ballot", "public/new"), Error::access_denied);
    refused(between<call::RenameToNew>("public/a.txt", "public/A.TXT"), Error::already_exists);
    must(root().make_directory("public/d"));
    create("public/d/inner", 1);
    must(root().make_directory("public/drop/d"));
    must(root().open("public/drop/d/inner", fs::write_rights, open_create));
    refused(between<call::Exchange>("public/d", "public/drop/d"), Error::access_denied);
    must(between<call::Exchange>("public/a.txt", "public/A.TXT"));
    expect(must(root().status("public/a.txt")).size == 2);
}

CASE(an_open_directory_is_judged_where_an_exchange_has_put_it) {
    must(root().make_directory("public/plain"));
    must(root().make_directory("public/strict"));
    const Handle directory = open("public/plain", fs::read_rights);
    must(between<call::Exchange>("public/plain", "public/strict"));
    refused(directory.open("new.no", fs::all_rights, open_create), Error::access_denied);
    must(directory.open("new", fs::all_rights, open_create));
    expect(must(root().status("public/strict/new")).kind == kind_file);
}

CASE(a_directory_that_may_not_change_keeps_its_attributes) {
    refused(chmod(open("", fs::read_rights)), Error::access_denied);
    refused(chmod(open("frozen", fs::read_rights)), Error::read_only);
    refused(open("public/drop", right_attributes).ask(call::ListExtended{}), Error::access_denied);
    must(chmod(open("public", fs::read_rights)));
    refused(chmod(open("public/a.txt", fs::read_rights)), Error::access_denied);
}

CASE(a_link_that_a_rule_denies_keeps_its_target_to_itself) {
    must(symlink("elsewhere", "other/planted.key"));
    refused(root().ask("public/planted.key", call::ReadLink{}), Error::access_denied);
    refused(root().ask("public/planted.key/x", call::ReadLink{}), Error::access_denied);
    refused(root().open("public/planted.key", right_attributes, open_itself), Error::access_denied);
    must(symlink("elsewhere", "public/link"));
    const auto link = must(root().ask("public/link/x/y", call::ReadLink{}));
    expect(link.target == "elsewhere" && link.names_after == 2);
    refused(root().open("frozen/link", fs::all_rights), Error::meets_link);
}

CASE(a_layer_refuses_what_could_get_round_its_handlers) {
    // The veil judges names and times.
    refused(between<call::Link>("veiled/a.txt", "veiled/b"), Error::not_permitted);
    refused(symlink("a.txt", "veiled/c"), Error::not_permitted);
    refused(between<call::Exchange>("veiled/a.txt", "veiled/A.TXT"), Error::invalid_argument);
    refused(chmod(open("veiled/a.txt")), Error::not_supported);
    must(open("veiled/a.txt").ask(call::SetExtended{.name = "user.seen"}));
    must(symlink("elsewhere", "public/link.hidden"));
    refused(root().ask("veiled/link.hidden/x", call::ReadLink{}), Error::not_found);
    must(root().ask("veiled/link", call::ReadLink{}));
    // The mask transforms bytes, so the zeros of a hole are not its zeros.
    refused(open("masked/a.txt").ask(call::Punch{0, 1}), Error::not_supported);
    refused(open("masked/a.txt").ask(call::Seek{}), Error::not_supported);
    must(between<call::Link>("masked/a.txt", "masked/b"));
    must(chmod(open("masked/b")));
}

CASE(a_layer_sees_a_links_own_path_however_much_follows_it) {
    must(symlink("elsewhere", "public/link.shut"));
    refused(root().ask("veiled/link.shut", call::ReadLink{}), Error::access_denied);
    refused(root().ask("veiled/link.shut/x/y", call::ReadLink{}), Error::access_denied);
    must(root().ask("veiled/link/x.shut", call::ReadLink{}));
}

CASE(a_layers_open_handler_says_who_may_use_a_directorys_attributes) {
    must(root().make_directory("public/d.shut"));
    must(open("veiled", fs::read_rights).ask(call::ListExtended{}));
    must(open("veiled/d", right_attributes).ask(call::ListExtended{}));
    refused(open("veiled/d.shut", right_attributes).ask(call::ListExtended{}),
            Error::access_denied);
}

CASE(a_directory_that_a_view_made_up_lists_no_extended_attributes) {
    expect(must(open("made", fs::read_rights).ask(call::ListExtended{})).names.empty());
    expect(must(open("fat", fs::read_rights).ask(call::ListExtended{})).names.empty());
}

CASE(a_new_files_mode_and_owner_pass_layers_that_know_nothing_of_them) {
    const fs::Creating creating({settable_fields, 0600, 7, 8});
    const auto file = must(root().open("veiled/private", fs::all_rights, open_create)).attributes;
    expect(file.mode == 0600 && file.owner == 7 && file.group == 8);
    must(root().make_directory("logged/private.d"));
    expect(must(root().status("public/private.d")).owner == 7);
}

CASE(a_lock_belongs_to_its_open_through_any_layer) {
    const call::Lock all{{lock_exclusive, 0, 100}};
    Handle holder = open("logged/a.txt");
    must(holder.ask(all));
    refused(open("masked/a.txt").ask(all), Error::locked);
    must(Handle(must(holder.delegate(task::self(), fs::all_rights))).ask(all));
    refused(open("public/a.txt").ask(all), Error::locked);
    refused(open("public/a.txt", right_attributes).ask(all), Error::access_denied);
    must(holder.close());
    must(open("public/a.txt").ask(all));
    must(between<call::Link>("logged/a.txt", "logged/z"));
}

CASE(two_opens_of_one_directory_lock_each_other_out) {
    const call::Lock all{{lock_exclusive, 0, 1}};
    const Handle directory = open("logged", fs::read_rights);
    Handle first = must(directory.open("", fs::read_rights)).handle;
    Handle second = must(directory.open("", fs::read_rights)).handle;
    must(first.ask(all));
    refused(second.ask(all), Error::locked);
    must(second.close());
    refused(directory.ask(all), Error::locked);
    must(first.close());
    must(directory.ask(all));
}
