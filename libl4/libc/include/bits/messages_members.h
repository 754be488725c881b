// <locale> declares std::messages, which the guest never links. The original needs glibc's gettext.
#pragma once
