into_built_in(format.c)

file(GLOB web_sources CONFIGURE_DEPENDS web/*.c aws/*.c)
into_module(web SOURCES ranged.c ${web_sources} PACKAGES libcurl libcrypto expat LIBRARIES cjson)
into_module(ssh SOURCES ranged.c ssh/login.c ssh/sftp.c ssh/site.c ssh/upload.c PACKAGES libssh)
