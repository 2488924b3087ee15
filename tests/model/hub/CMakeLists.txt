# The linker takes make_client from no_client.cpp and leaves the library's own, so every build tests
# what NEXTOK_HUB=OFF gives.
nextok_test(hub_no_client_test LAYER model
            SOURCES no_client_test.cpp ${PROJECT_SOURCE_DIR}/src/model/hub/no_client.cpp
            LIBRARIES nextok::hub)
