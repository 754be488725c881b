// The character sets of short names. Their lower halves are ASCII.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace fat {

// The characters 0x80 to 0xff.
using CodePage = std::u16string_view;

constexpr CodePage code_page_437 = u"ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜ¢£¥₧ƒ"
                                   u"áíóúñÑªº¿⌐¬½¼¡«»░▒▓│┤╡╢╖╕╣║╗╝╜╛┐"
                                   u"└┴┬├─┼╞╟╚╔╩╦╠═╬╧╨╤╥╙╘╒╓╫╪┘┌█▄▌▐▀"
                                   u"αßΓπΣσµτΦΘΩδ∞φε∩≡±≥≤⌠⌡÷≈°∙·√ⁿ²■\u00a0";

constexpr CodePage code_page_850 = u"ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜø£Ø×ƒ"
                                   u"áíóúñÑªº¿®¬½¼¡«»░▒▓│┤ÁÂÀ©╣║╗╝¢¥┐"
                                   u"└┴┬├─┼ãÃ╚╔╩╦╠═╬¤ðÐÊËÈıÍÎÏ┘┌█▄¦Ì▀"
                                   u"ÓßÔÒõÕµþÞÚÛÙýÝ¯´\u00ad±‗¾¶§÷¸°¨·¹³²■\u00a0";

static_assert(code_page_437.size() == 128 && code_page_850.size() == 128);

constexpr std::optional<CodePage> find_code_page(std::int64_t number) {
    if (number == 437) {
        return code_page_437;
    }
    return number == 850 ? std::optional(code_page_850) : std::nullopt;
}

} // namespace fat
