// Whether a type of gpu_api.hpp can stand for the one in a vendor's header.
#pragma once

#include <type_traits>

template <class Ours, class Theirs>
constexpr bool same_abi() {
  using namespace std;
  if constexpr (is_const_v<Ours> != is_const_v<Theirs> ||
                is_pointer_v<Ours> != is_pointer_v<Theirs>)
    return false;
  else if constexpr (is_pointer_v<Ours>)
    return same_abi<remove_pointer_t<Ours>, remove_pointer_t<Theirs>>();
  else if constexpr (is_void_v<Ours>)  // behind an opaque handle
    return is_void_v<Theirs> || is_class_v<Theirs>;
  else if constexpr (is_class_v<Ours> && is_class_v<Theirs>)
    return sizeof(Ours) == sizeof(Theirs) && alignof(Ours) == alignof(Theirs);
  else if constexpr (is_integral_v<Ours> && is_enum_v<Theirs>)
    return sizeof(Ours) == sizeof(Theirs);
  else
    return is_same_v<Ours, Theirs>;
}

template <class OurResult, class... Ours, class TheirResult, class... Theirs>
constexpr bool same_call(OurResult (*)(Ours...), TheirResult (*)(Theirs...)) {
  if constexpr (sizeof...(Ours) != sizeof...(Theirs))
    return false;
  else
    return same_abi<OurResult, TheirResult>() && (same_abi<Ours, Theirs>() && ...);
}
