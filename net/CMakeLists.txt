find_package(OpenSSL REQUIRED)

add_library(tensorcmp_net STATIC)
tensorcmp_add_unit(tensorcmp_net net address.cc entry_count.cc placement.cc secrets.cc)
tensorcmp_export_headers(tensorcmp_net)
target_link_libraries(tensorcmp_net PUBLIC tensorcmp_core PRIVATE OpenSSL::Crypto)
