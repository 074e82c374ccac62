# It names a dropped architecture, asks for no PTX, and links the static runtime without nvcc, through a file as CMake does.
references: references.o
	echo -lcudart_static -ldl -lpthread -lrt >libraries
	g++ $< -L"$(LIBRARIES)" @libraries -o $@

references.o: references.cu
	"$(NVCC)" -I"$(HEADERS)" -gencode arch=compute_20,code=sm_20 -c $<
